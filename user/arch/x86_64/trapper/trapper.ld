/* One position-independent image, and after it the variables, which all start as zeros. */
SECTIONS
{
    .text 0 : { KEEP(*(.directory)) *(.text .text.*) *(.rodata .rodata.*) }
    .bss ALIGN(4096) : { trapper_variables = .; *(.bss .bss.* COMMON) . = ALIGN(4096); trapper_end = .; }
    .unwanted : { *(.data .data.* .got .rela.*) }
    /DISCARD/ : { *(.eh_frame .note.* .comment) }
}
ASSERT(SIZEOF(.unwanted) == 0, "the trapper may have no initial values and no relocations")
