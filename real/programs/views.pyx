def first_byte(buffer):
    cdef unsigned char[:] view = buffer
    return view[0]
