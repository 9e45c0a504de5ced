// The same text assembles for amd64 and arm64.

#include "textflag.h"

TEXT init_trampoline<>(SB),NOSPLIT,$0-0
	JMP	libc_sandbox_init_with_parameters(SB)
GLOBL	·initAddr(SB), RODATA, $8
DATA	·initAddr(SB)/8, $init_trampoline<>(SB)

TEXT free_error_trampoline<>(SB),NOSPLIT,$0-0
	JMP	libc_sandbox_free_error(SB)
GLOBL	·freeErrorAddr(SB), RODATA, $8
DATA	·freeErrorAddr(SB)/8, $free_error_trampoline<>(SB)

TEXT check_trampoline<>(SB),NOSPLIT,$0-0
	JMP	libc_sandbox_check(SB)
GLOBL	·checkAddr(SB), RODATA, $8
DATA	·checkAddr(SB)/8, $check_trampoline<>(SB)
