#include "go_asm.h"
#include "textflag.h"

// The stack holds argc, argv, nil, envp and nil.
TEXT ·entry(SB), NOSPLIT|NOFRAME, $0-0
	MOVQ	SP, SI
	MOVQ	(SI), AX
	LEAQ	16(SI)(AX*8), SI
	MOVQ	SI, ·envp(SB)

next:
	MOVQ	(SI), AX
	ADDQ	$8, SI
	TESTQ	AX, AX
	JEQ	done
	CMPB	(AX), $'G'
	JNE	next
	CMPB	1(AX), $'O'
	JNE	next
	MOVB	$const_disguise, (AX)
	JMP	next

done:
	JMP	_rt0_amd64_linux(SB)
