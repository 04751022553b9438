/* Without a decoder there are no instruction sites; pauses at calls still work. */
#include "harness/program/decoder.h"

#ifndef __x86_64__

bool decoder_knows(unsigned machine)
{
    (void)machine;
    return false;
}

int decoder_dwarf_register(uint8_t base)
{
    (void)base;
    return -1;
}

uint32_t decoder_frame_registers(const uint8_t *bytes, size_t size)
{
    (void)bytes, (void)size;
    return 0;
}

bool decoder_decode(const uint8_t *bytes, size_t size, uint32_t offset, uint32_t frame_registers,
                    struct decoded *decoded)
{
    (void)bytes, (void)size, (void)offset, (void)frame_registers, (void)decoded;
    return false;
}

#endif
