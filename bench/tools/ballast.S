/* 10 MB of x86-64 code that never runs: 40,000 functions, each with its unwind entry. */
    .local counter
    .comm counter, 8

    .macro function
    .globl ballast_\@
    .type ballast_\@, @function
ballast_\@:
    .cfi_startproc
    .rept 36
    addq %rdi, counter(%rip)
    .endr
    ret
    .cfi_endproc
    .size ballast_\@, . - ballast_\@
    .endm

    .text
    .rept 40000
    function
    .endr

    .section .note.GNU-stack, "", @progbits
