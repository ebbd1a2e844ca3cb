//go:build !purego

#include "textflag.h"

// MASK sets a bit of mask for each mark among 32 bytes, and counts those that are not common in the bytes of Y7.
#define MASK(text, mask) \
	VPCMPEQB  Y1, text, Y6   \
	VPADDB    Y2, text, Y8   \
	VPCMPGTB  Y3, Y8, Y8     \
	VPCMPEQB  Y0, text, text \
	VPOR      Y6, Y8, Y6     \
	VPSUBB    Y6, Y7, Y7     \
	VPOR      Y6, text, text \
	VPMOVMSKB text, mask

// func setBitsAVX2(words *uint64, text *byte, count int, common, rare, addend, bound byte) int
TEXT ·setBitsAVX2(SB), NOSPLIT, $0-40
	MOVQ         words+0(FP), DI
	MOVQ         text+8(FP), SI
	MOVQ         count+16(FP), CX
	VPBROADCASTB common+24(FP), Y0
	VPBROADCASTB rare+25(FP), Y1
	VPBROADCASTB addend+26(FP), Y2
	VPBROADCASTB bound+27(FP), Y3
	VPXOR        Y7, Y7, Y7

nextWord:
	VMOVDQU (SI), Y4
	VMOVDQU 32(SI), Y5
	MASK(Y4, AX)
	MASK(Y5, BX)
	SHLQ    $32, BX
	ORQ     BX, AX
	MOVQ    AX, (DI)
	ADDQ    $64, SI
	ADDQ    $8, DI
	DECQ    CX
	JNZ     nextWord

	VPXOR        Y0, Y0, Y0
	VPSADBW      Y0, Y7, Y7
	VEXTRACTI128 $1, Y7, X0
	VPADDQ       X0, X7, X7
	VMOVQ        X7, AX
	VPEXTRQ      $1, X7, BX
	ADDQ         BX, AX
	VZEROUPPER
	MOVQ         AX, ret+32(FP)
	RET

// EMIT writes the offset of the lowest bit of AX, and clears that bit.
#define EMIT(slot) \
	TZCNTQ AX, BX       \
	ADDL   DX, BX       \
	MOVL   BX, slot(R9) \
	BLSRQ  AX, AX

// func offsetsBMI(offsets *int32, words *uint64, count int, offset int32) int
TEXT ·offsetsBMI(SB), NOSPLIT, $0-40
	MOVQ offsets+0(FP), DI
	MOVQ words+8(FP), SI
	MOVQ count+16(FP), CX
	MOVL offset+24(FP), DX

nextWord:
	MOVQ    (SI), AX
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
	CMPQ R8, $4
	JLE  enough
	EMIT(16)
	EMIT(20)
	EMIT(24)
	EMIT(28)
	ADDQ $32, R9
	SUBQ $8, R8
	JGT  next8

enough:
	ADDQ $8, SI
	ADDL $64, DX
	DECQ CX
	JNZ  nextWord

	SUBQ offsets+0(FP), DI
	SHRQ $2, DI
	MOVQ DI, ret+32(FP)
	RET
