/* A library with a text relocation between two short loads, for instructions.c. x86-64 only. */
#include "assembly.h"

__asm__(CONSTANT(".balign 4; .Leleven: .long 11") ".globl add_eleven");
ROUTINE(add_eleven, "mov (%rdi), %eax; movabs $.Leleven, %rdx; add (%rdx), %eax");
