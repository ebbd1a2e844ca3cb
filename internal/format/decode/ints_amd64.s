//go:build !purego

#include "textflag.h"

// Sixteen bytes from offset n have the last n set.
DATA lastBytes<>+0(SB)/8, $0
DATA lastBytes<>+8(SB)/8, $0
DATA lastBytes<>+16(SB)/8, $-1
DATA lastBytes<>+24(SB)/8, $-1
GLOBL lastBytes<>(SB), RODATA|NOPTR, $32

// SPREAD fills a vector with four bytes.
#define SPREAD(bytes, x) \
	MOVL         bytes, AX \
	VMOVD        AX, x     \
	VPBROADCASTD x, x

// func naturalsAVX(values *int64, cells *Span, count int, text *byte, size int) int
TEXT ·naturalsAVX(SB), NOSPLIT, $0-48
	MOVQ values+0(FP), DI
	MOVQ cells+8(FP), SI
	MOVQ count+16(FP), R8
	MOVQ text+24(FP), R9
	MOVQ size+32(FP), R10
	SUBQ $16, R10
	LEAQ lastBytes<>+1(SB), R11
	SPREAD($0x30303030, X1)
	SPREAD($0x76767676, X2)
	SPREAD($0x010a010a, X3)     // 10 and 1
	SPREAD($0x00010064, X4)     // 100 and 1
	SPREAD($0x00012710, X5)     // 10,000 and 1
	SPREAD($100000000, X6)
	XORL CX, CX

nextCell:
	MOVL 4(SI)(CX*8), AX
	LEAL -1(AX), BX
	SUBL (SI)(CX*8), BX
	SUBL $16, AX
	CMPL BX, $16
	JAE  done
	CMPQ AX, R10
	JA   done

	VPXOR     (R9)(AX*1), X1, X0
	VPAND     (R11)(BX*1), X0, X0
	VPADDUSB  X2, X0, X7
	VPMOVMSKB X7, AX
	TESTL     AX, AX
	JNZ       done

	// Neighbours are joined into twos, fours, eights and the whole.
	VPMADDUBSW X3, X0, X0
	VPMADDWD   X4, X0, X0
	VPACKUSDW  X0, X0, X0
	VPMADDWD   X5, X0, X0
	VPSRLQ     $32, X0, X7
	VPMULUDQ   X6, X0, X0
	VPADDQ     X7, X0, X0
	VMOVQ      X0, (DI)(CX*8)
	INCQ       CX
	CMPQ       CX, R8
	JB         nextCell

done:
	MOVQ CX, ret+40(FP)
	RET
