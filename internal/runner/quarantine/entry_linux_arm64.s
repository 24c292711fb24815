#include "go_asm.h"
#include "textflag.h"

// The stack holds argc, argv, nil, envp and nil.
TEXT ·entry(SB), NOSPLIT|NOFRAME, $0-0
	MOVD	RSP, R1
	MOVD.P	16(R1), R2
	ADD	R2<<3, R1
	MOVD	R1, ·envp(SB)
	MOVD	$const_disguise, R4

next:
	MOVD.P	8(R1), R2
	CBZ	R2, done
	MOVBU	(R2), R3
	CMP	$'G', R3
	BNE	next
	MOVBU	1(R2), R3
	CMP	$'O', R3
	BNE	next
	MOVB	R4, (R2)
	JMP	next

done:
	JMP	_rt0_arm64_linux(SB)
