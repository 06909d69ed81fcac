#ifndef DESPUR_VECTORISED_H
#define DESPUR_VECTORISED_H

#include <stdlib.h>

/* target_clones needs the loader's indirect functions, which glibc has and musl and macOS lack. */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__SANITIZE_ADDRESS__)
#define DESPUR_VECTORISED __attribute__((target_clones("avx512f", "avx2", "default"))) void
#else
#define DESPUR_VECTORISED void
#endif

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "despur's tokenizer reads eight bytes at a time and needs a little-endian machine"
#endif

#endif
