//go:build !race

#include "textflag.h"

// func cloneAndRun(call, a, b uintptr, r *childArgs) (pid uintptr, errno syscall.Errno)
TEXT ·cloneAndRun(SB), NOSPLIT|NOFRAME, $0-48
	MOVQ call+0(FP), AX
	MOVQ a+8(FP), DI
	MOVQ b+16(FP), SI
	MOVQ r+24(FP), R12
	XORQ DX, DX
	XORQ R10, R10
	XORQ R8, R8
	SYSCALL
	CMPQ AX, $0
	JEQ  child
	JLT  failed
	MOVQ AX, pid+32(FP)
	MOVQ $0, errno+40(FP)
	RET

failed:
	NEGQ AX
	MOVQ $0, pid+32(FP)
	MOVQ AX, errno+40(FP)
	RET

child:
	// On the new stack now. childMain never returns.
	PUSHQ R12
	CALL  ·childMain(SB)
	POPQ  R12
	INT   $3
