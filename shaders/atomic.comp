#version 450
// Every thread repeats one atomic operation on one word. Operands are chosen so that the final
// memory is known, at a cost of an instruction or two; atomic_check.comp judges what is left.
// Types and orders need their own SPIR-V capabilities, so they are variants, not constants.
// variant u32-buffer-relaxed:
// variant u32-buffer-acq-rel: -DACQ_REL
// variant u32-shared-relaxed: -DSHARED
// variant u32-shared-acq-rel: -DSHARED -DACQ_REL
// variant u64-buffer-relaxed: -DU64
// variant u64-buffer-acq-rel: -DU64 -DACQ_REL
// variant u64-shared-relaxed: -DU64 -DSHARED
// variant u64-shared-acq-rel: -DU64 -DSHARED -DACQ_REL
// variant f32-add-buffer-relaxed: -DF32_ADD
// variant f32-add-buffer-acq-rel: -DF32_ADD -DACQ_REL
// variant f32-add-shared-relaxed: -DF32_ADD -DSHARED
// variant f32-add-shared-acq-rel: -DF32_ADD -DSHARED -DACQ_REL
// variant f32-minmax-buffer-relaxed: -DF32_MINMAX
// variant f32-minmax-buffer-acq-rel: -DF32_MINMAX -DACQ_REL
// variant f32-minmax-shared-relaxed: -DF32_MINMAX -DSHARED
// variant f32-minmax-shared-acq-rel: -DF32_MINMAX -DSHARED -DACQ_REL
// variant f32-exchange-buffer-relaxed: -DF32_EXCHANGE
// variant f32-exchange-buffer-acq-rel: -DF32_EXCHANGE -DACQ_REL
// variant f32-exchange-shared-relaxed: -DF32_EXCHANGE -DSHARED
// variant f32-exchange-shared-acq-rel: -DF32_EXCHANGE -DSHARED -DACQ_REL
#extension GL_GOOGLE_include_directive : require

#if defined(U64)
#extension GL_ARB_gpu_shader_int64 : require
#extension GL_EXT_shader_atomic_int64 : require
#define Word uint64_t
#define from_bits(bits) packUint2x32(uvec2(bits))
#define halves(value) unpackUint2x32(value)
#elif defined(F32_ADD) || defined(F32_MINMAX) || defined(F32_EXCHANGE)
#extension GL_EXT_shader_atomic_float : require
#extension GL_EXT_shader_atomic_float2 : require
#define F32
#define Word float
#define from_bits(bits) uintBitsToFloat(bits)
#define halves(value) uvec2(floatBitsToUint(value), 0u)
#else
#define Word uint
#define from_bits(bits) (bits)
#define halves(value) uvec2(value, 0u)
#endif

#ifdef U64
#define WORD_BYTES 8u
#else
#define WORD_BYTES 4u
#endif

#ifdef SHARED
#define TARGET shared_words[at]
#define SCOPE gl_ScopeWorkgroup
#define STORAGE gl_StorageSemanticsShared
#else
#define TARGET words[at]
#define SCOPE gl_ScopeQueueFamily
#define STORAGE gl_StorageSemanticsBuffer
#endif

#ifdef ACQ_REL
#extension GL_KHR_memory_scope_semantics : require
#pragma use_vulkan_memory_model
#define ORDER , SCOPE, STORAGE, gl_SemanticsAcquireRelease
#define CAS_ORDER ORDER, STORAGE, gl_SemanticsAcquire
#else
#define ORDER
#define CAS_ORDER
#endif

#include "atomic.glsl"

const uint CROSS_WARP = 1u, BRANCHED = 2u, RANDOM = 3u;

layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint OP = 0u;
layout(constant_id = 2) const uint PATTERN = 0u;
layout(constant_id = 3) const bool USE_RESULT = false;
layout(constant_id = 4) const bool ALL_TALLY = false;  // otherwise the first thread alone does
layout(constant_id = 5) const bool CHAINED = false;    // each add waits for the one before it
// MoltenVK before 1.3 keeps the default of an array's length, so that is all of Apple's 32 KiB.
layout(constant_id = 6) const uint SHARED_WORDS = 32768u / WORD_BYTES;
// With SHARED, this keeps each workgroup's words, unpadded, from one dispatch to the next.
layout(set = 0, binding = 0) buffer Words { Word words[]; };
layout(set = 0, binding = 1) buffer Tallies { uvec2 tallies[]; };  // turns taken, and the ledger
layout(push_constant) uniform Push { uint iterations, done, contention, padding, seed, zero; };

#ifdef SHARED
shared Word shared_words[SHARED_WORDS];
#endif

Word apply(uint at, Word operand, Word expected) {
#if defined(F32_ADD)
    return atomicAdd(TARGET, operand ORDER);
#elif defined(F32_EXCHANGE)
    return atomicExchange(TARGET, operand ORDER);
#elif defined(F32_MINMAX)
    if (OP == MIN) return atomicMin(TARGET, operand ORDER);
    return atomicMax(TARGET, operand ORDER);
#else
    if (OP == ADD) return atomicAdd(TARGET, operand ORDER);
    if (OP == MIN) return atomicMin(TARGET, operand ORDER);
    if (OP == MAX) return atomicMax(TARGET, operand ORDER);
    if (OP == AND) return atomicAnd(TARGET, operand ORDER);
    if (OP == OR) return atomicOr(TARGET, operand ORDER);
    if (OP == XOR) return atomicXor(TARGET, operand ORDER);
    if (OP == EXCHANGE) return atomicExchange(TARGET, operand ORDER);
    return atomicCompSwap(TARGET, expected, operand CAS_ORDER);
#endif
}

// What the word holds after `apply` returned `old`.
Word outcome(Word old, Word operand, Word expected) {
    if (OP == ADD) return old + operand;
    if (OP == MIN) return min(old, operand);
    if (OP == MAX) return max(old, operand);
#ifndef F32
    if (OP == AND) return old & operand;
    if (OP == OR) return old | operand;
    if (OP == XOR) return old ^ operand;
#endif
    return OP == EXCHANGE || old == expected ? operand : old;
}

// The ledger sums the change that each operation believes it made. Over all threads that equals
// the word's whole change only if none was lost. An integer add always makes the same change, so
// its ledger sums the change in the square, which depends on the returned value.
uvec2 repeat(uint at, uint rank, uint contenders, uint count) {
    uint ticket = done * contenders + rank + 1u;  // numbers a word's operations from 1
    // Of `or` and `and`, bit b < 31 is changed by one contender alone, in turn b.
    uint from = (31u * rank + contenders - 1u) / contenders;
    uint to = (31u * (rank + 1u) + contenders - 1u) / contenders;
    uint own_bits = ((1u << to) - (1u << from)) | (1u << 31);
    uint period = float_period(contention), phase = done % period;
    Word guess = Word(NEAR_WRAP) + Word(done);
    uint turn = 0u, ledger = 0u;
    for (; turn < count; turn++) {
        Word operand = Word(1), expected = guess;
        uint bit = own_bits & (1u << min(done + turn, 31u));
        if (OP == MAX || OP == EXCHANGE) operand = from_bits(LOWEST + ticket);
        if (OP == MIN) operand = from_bits(HIGHEST - ticket);
        if (OP == XOR) operand = from_bits(ticket);
        if (OP == OR) operand = from_bits(bit);
        if (OP == AND) operand = from_bits(~bit);
        if (OP == CAS) expected = from_bits(done + turn), operand = from_bits(done + turn + 1u);
        if (OP == CAS_LOOP) operand = guess + Word(1);
#ifdef F32_ADD
        if (++phase == period) phase = 0u, operand = 1.0 - float(period);
#endif
        Word old = apply(at, operand, expected);
        ticket += contenders;
        if (!USE_RESULT) continue;
        guess = outcome(old, operand, expected);
#ifndef F32
        if (OP == ADD) ledger += 2u * halves(old).x + 1u;
        else
#endif
        ledger += fold(halves(guess)) - fold(halves(old));
    }
    return uvec2(turn, ledger);
}

// One thread does the whole workgroup's adds, each waiting for the value that the last returned.
uvec2 chain() {
    uint turn = 0u, last = 0u;
    for (; turn < iterations; turn++) {
        for (uint word = 0u; word < gl_WorkGroupSize.x; word++) {
            last = halves(apply(word * padding, Word((last & zero) | 1u), Word(0))).x;
        }
    }
    return uvec2(turn + (last & zero), 0u);
}

// A seeded permutation of 0 to count - 1: a bijection on a power of two, walked into range.
uint shuffle(uint index, uint count) {
    uint bits = uint(findMSB(max(count, 2u) - 1u)) + 1u, mask = (1u << bits) - 1u;
    uint key = ledger_weight(seed + 1u), shift = (bits + 1u) / 2u;
    do {
        index = ((index + (key >> 1)) * 0x2C1B3C6Du) & mask;
        index = (((index ^ (index >> shift)) + (key >> 7)) * 0x297A2D39u) & mask;
        index = ((index ^ (index >> shift)) * key) & mask;
        index ^= index >> shift;
    } while (index >= count);
    return index;
}

// A pattern only permutes the threads: the one in slot s works on word s / contention.
uint slot_of(uint thread, uint threads, uint word_count) {
    if (PATTERN == RANDOM) return shuffle(thread, threads);
    if (PATTERN != CROSS_WARP) return thread;
    // Deal the threads to the words like cards; the last word drops out when it is full.
    uint full_deals = contenders_of(word_count - 1u, contention, threads);
    if (thread < full_deals * word_count) {
        return thread % word_count * contention + thread / word_count;
    }
    uint rest = thread - full_deals * word_count;
    return rest % (word_count - 1u) * contention + full_deals + rest / (word_count - 1u);
}

void main() {
#ifdef SHARED
    uint thread = gl_LocalInvocationID.x, threads = gl_WorkGroupSize.x, team = gl_WorkGroupID.x;
#else
    uint thread = gl_GlobalInvocationID.x, threads = gl_NumWorkGroups.x * gl_WorkGroupSize.x;
    uint team = 0u;
#endif
    uint word_count = (threads + contention - 1u) / contention, first_word = team * word_count;
    uint slot = slot_of(thread, threads, word_count);
    uint word = slot / contention, at = word * padding;
    uint contenders = contenders_of(word, contention, threads);
    // Rotated, so that the contender whose operand decides the result differs from word to word.
    uint rank = (slot % contention + word + 1u) % contenders;

#ifdef SHARED
    if (thread < word_count) shared_words[thread * padding] = words[first_word + thread];
    barrier();
#endif
    uvec2 tally;
    if (CHAINED) tally = thread == 0u ? chain() : uvec2(0u);
    // A loop in each branch, and a count that only the host knows to be equal, keep them apart.
    else if (PATTERN == BRANCHED && thread % 2u == 1u) {
        tally = repeat(at, rank, contenders, iterations + zero);
    } else tally = repeat(at, rank, contenders, iterations);
#ifdef SHARED
    barrier();
    if (thread < word_count) words[first_word + thread] = shared_words[thread * padding];
#endif
    if (ALL_TALLY || gl_GlobalInvocationID.x == 0u) {
        tallies[gl_GlobalInvocationID.x] += tally * uvec2(1u, ledger_weight(first_word + word));
    }
}
