// What atomic.comp and atomic_check.comp agree on. vkbench/model/atomic_options.py has the same order.
const uint ADD = 0u, MIN = 1u, MAX = 2u, AND = 3u, OR = 4u, XOR = 5u, EXCHANGE = 6u, CAS = 7u,
           CAS_LOOP = 8u;

// Counters start just short of 2^32, so that every run wraps a u32 and carries into a u64.
const uint NEAR_WRAP = 0xFFFFFFF0u;
// Between these, bit patterns are normal floats that order as integers do.
const uint LOWEST = 0x20000000u, HIGHEST = 0x60000000u;

// The operation's first value, as 32 bits.
uint first_bits(uint op, bool is_float) {
    if (op == ADD || op == CAS_LOOP) return is_float ? 0u : NEAR_WRAP;
    if (op == MAX || op == EXCHANGE) return LOWEST;
    return op == MIN ? HIGHEST : op == AND ? ~0u : 0u;
}

// A float stops counting at 2^24, so each thread takes back what it added once in this many turns.
uint float_period(uint contention) {
    return (1u << 24) / contention - 1u;
}

// The last word has fewer contenders where contention does not divide the threads.
uint contenders_of(uint word, uint contention, uint threads) {
    return min(contention, threads - word * contention);
}

// One word for the ledger from both halves of a value.
uint fold(uvec2 halves) {
    return halves.x + 2u * halves.y;
}

// Odd, and different for each word, so that the same error in many words does not cancel.
uint ledger_weight(uint word) {
    word *= 0x9E3779B1u;
    return (word ^ (word >> 15)) | 1u;
}
