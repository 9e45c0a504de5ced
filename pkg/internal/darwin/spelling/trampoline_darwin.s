// The same text assembles for amd64 and arm64.

#include "textflag.h"

TEXT getattrlist_trampoline<>(SB),NOSPLIT,$0-0
	JMP	libc_getattrlist(SB)
GLOBL	·getattrlistAddr(SB), RODATA, $8
DATA	·getattrlistAddr(SB)/8, $getattrlist_trampoline<>(SB)
