// Declares one storage type. This header is a template: define STORED as a name and STORED_TYPE as a type code, and
// include it. It then declares:
//
// - the type `name`;
// - `from_name` and `to_name`, which convert between that type and `number`;
// - `name_at` and `set_name`, which read and write one element of a packet.

#define FROM JOIN(from_, STORED)
#define TO JOIN(to_, STORED)
#define AT JOIN(STORED, _at)
#define SET JOIN(set_, STORED)

#if STORED_TYPE == F16 || STORED_TYPE == BF16

typedef u16 STORED;
INLINE number FROM(u16 bits) { return from_real(STORED_TYPE == F16 ? from_f16(bits) : from_bf16(bits)); }
INLINE u16 TO(number z) { return STORED_TYPE == F16 ? to_f16((float)real_part(z)) : to_bf16((float)real_part(z)); }
INLINE u16 AT(Packet packet, int index) { return (u16)bits_at(packet, index, 2); }
INLINE void SET(Packet* packet, int index, u16 bits) { set_bits(packet, index, 2, bits); }

#elif STORED_TYPE == I8 || STORED_TYPE == U8

typedef u8 STORED;
INLINE number FROM(u8 bits) { return number_from_bits(STORED_TYPE, bits); }
INLINE u8 TO(number z) { return (u8)(int)z; }
INLINE u8 AT(Packet packet, int index) { return (u8)bits_at(packet, index, 1); }
INLINE void SET(Packet* packet, int index, u8 bits) { set_bits(packet, index, 1, bits); }

#else

#if STORED_TYPE == F32 || STORED_TYPE == C32
#define PART float
#define PART_AT(packet, index) float_from_bits((u32)bits_at(packet, index, 4))
#define SET_PART(packet, index, value) set_bits(packet, index, 4, float_bits(value))
#else
#define PART double
#define PART_AT(packet, index) double_from_bits(bits_at(packet, index, 8))
#define SET_PART(packet, index, value) set_bits(packet, index, 8, double_bits(value))
#endif

#if STORED_TYPE == F32 || STORED_TYPE == F64

typedef PART STORED;
INLINE number FROM(STORED value) { return from_real(value); }
INLINE STORED TO(number z) { return real_part(z); }
INLINE STORED AT(Packet packet, int index) { return PART_AT(packet, index); }
INLINE void SET(Packet* packet, int index, STORED value) { SET_PART(packet, index, value); }

#else

typedef JOIN(PART, 2) STORED;
INLINE number FROM(STORED value) { return from_parts(value.x, value.y); }
INLINE STORED TO(number z) {
    STORED value;
    value.x = real_part(z);
    value.y = imaginary_part(z);
    return value;
}
INLINE STORED AT(Packet packet, int index) {
    STORED value;
    value.x = PART_AT(packet, 2 * index);
    value.y = PART_AT(packet, 2 * index + 1);
    return value;
}
INLINE void SET(Packet* packet, int index, STORED value) {
    SET_PART(packet, 2 * index, value.x);
    SET_PART(packet, 2 * index + 1, value.y);
}

#endif

#undef PART
#undef PART_AT
#undef SET_PART
#endif

#undef FROM
#undef TO
#undef AT
#undef SET
#undef STORED
#undef STORED_TYPE
