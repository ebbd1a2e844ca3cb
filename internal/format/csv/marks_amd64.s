//go:build !purego

#include "textflag.h"

// SPREAD fills a vector with the byte in AX.
#define SPREAD(x, y) \
	VMOVD        AX, x \
	VPBROADCASTB x, y

// MASK sets a bit of mask for each of 32 bytes that is a delimiter, a newline or a quote.
#define MASK(address, mask) \
	VMOVDQU   address, Y3 \
	VPCMPEQB  Y0, Y3, Y4  \
	VPCMPEQB  Y1, Y3, Y5  \
	VPCMPEQB  Y2, Y3, Y3  \
	VPOR      Y4, Y5, Y4  \
	VPOR      Y3, Y4, Y3  \
	VPMOVMSKB Y3, mask

// EMIT writes the offset of the lowest bit of AX, and clears that bit.
#define EMIT(slot) \
	TZCNTQ AX, BX       \
	ADDL   DX, BX       \
	MOVL   BX, slot(R9) \
	BLSRQ  AX, AX

// func markAVX2(marks *int32, text *byte, size int, offset int32, delimiter byte) int
TEXT ·markAVX2(SB), NOSPLIT, $0-40
	MOVQ    marks+0(FP), DI
	MOVQ    text+8(FP), SI
	MOVQ    size+16(FP), CX
	MOVL    offset+24(FP), DX
	MOVBLZX delimiter+28(FP), AX
	SPREAD(X0, Y0)
	MOVL    $0x0a, AX
	SPREAD(X1, Y1)
	MOVL    $0x22, AX
	SPREAD(X2, Y2)

next64:
	MASK((SI), AX)
	MASK(32(SI), BX)
	SHLQ    $32, BX
	ORQ     BX, AX
	POPCNTQ AX, R8
	MOVQ    DI, R9
	LEAQ    (DI)(R8*4), DI

	// Writing eight offsets however many there are is cheaper than a mispredicted branch.
	// The next round overwrites those that mean nothing.
next8:
	EMIT(0)
	EMIT(4)
	EMIT(8)
	EMIT(12)
	EMIT(16)
	EMIT(20)
	EMIT(24)
	EMIT(28)
	ADDQ  $32, R9
	TESTQ AX, AX
	JNZ   next8

	ADDQ $64, SI
	ADDL $64, DX
	SUBQ $64, CX
	JNZ  next64

	VZEROUPPER
	SUBQ marks+0(FP), DI
	SHRQ $2, DI
	MOVQ DI, ret+32(FP)
	RET
