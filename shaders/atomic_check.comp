#version 450
// Sets the words that atomic.comp will touch to their first value, or judges what it left there.
// It takes the number of turns from the first thread's tally; the host checks that number.
#extension GL_GOOGLE_include_directive : require
#include "atomic.glsl"

const uint U64 = 1u, F32 = 2u;

layout(local_size_x = 128) in;
layout(set = 0, binding = 0) coherent buffer Words { uint words[]; };
layout(set = 0, binding = 1) buffer Tallies { uvec2 tallies[]; };
struct Verdict { uint turns, judged, wrong, imbalance, increments_low, increments_high; };
// By slot and workgroup.
layout(set = 0, binding = 2) coherent writeonly buffer Verdicts { Verdict verdicts[][32]; };
layout(push_constant) uniform Push {
    uint judging, op, type, contention, stride, team_threads, teams, tally_count, slot;
};

shared Verdict verdict;

// Most operands fill both halves of a u64; counters carry into the upper one.
uvec2 widen(uint bits) {
    return uvec2(bits, type == U64 ? bits : 0u);
}

uvec2 first_value() {
    uint bits = first_bits(op, type == F32);
    return op == ADD || op == CAS_LOOP ? uvec2(bits, 0u) : widen(bits);
}

uvec2 counted(uint contenders, uint turns) {
    uint high, low, carry;
    umulExtended(contenders, turns, high, low);
    low = uaddCarry(low, NEAR_WRAP, carry);
    return uvec2(low, type == U64 ? high + carry : 0u);
}

bool is_right(uvec2 value, uint contenders, uint turns) {
    uint tickets = contenders * turns;
    uint changed_bits = turns < 32u ? (1u << turns) - 1u : ~0u;
    if (op == ADD && type == F32) {
        return uintBitsToFloat(value.x) == float(contenders * (turns % float_period(contention)));
    }
    if (op == ADD) return value == counted(contenders, turns);
    if (op == MIN) return value == widen(HIGHEST - tickets);
    if (op == MAX) return value == widen(LOWEST + tickets);
    if (op == AND) return value == widen(~changed_bits);
    if (op == OR) return value == widen(changed_bits);
    if (op == XOR) return value == widen(uvec4(tickets, 1u, tickets + 1u, 0u)[tickets % 4u]);
    // Any contender's last operand may be the one that stays.
    if (op == EXCHANGE) return value == widen(value.x) && LOWEST + tickets - value.x < contenders;
    if (op == CAS) return value == widen(turns);
    // An attempt fails only because another succeeded, so each turn yields an increment at least.
    uint increments = value.x - NEAR_WRAP;
    return value == counted(1u, increments) && increments >= turns && increments <= tickets;
}

// What atomic.comp's ledger follows.
uint balance(uvec2 value) {
    return op == ADD && type != F32 ? value.x * value.x : fold(value);
}

void main() {
    uint first = gl_GlobalInvocationID.x, step = gl_NumWorkGroups.x * gl_WorkGroupSize.x;
    uint team_words = (team_threads + contention - 1u) / contention;
    uint spacing = type == U64 ? 2u * stride : stride;
    uvec2 start = first_value();
    bool leader = gl_LocalInvocationID.x == 0u;
    if (judging == 0u) {
        for (uint word = first; word < teams * team_words; word += step) {
            words[word * spacing] = start.x;
            if (type == U64) words[word * spacing + 1u] = start.y;
        }
        for (uint thread = first; thread < tally_count; thread += step) tallies[thread] = uvec2(0u);
        if (leader) verdicts[slot][gl_WorkGroupID.x] = Verdict(0u, 0u, 0u, 0u, 0u, 0u);
        return;
    }

    uint turns = tallies[0].x, judged = 0u, wrong = 0u, imbalance = 0u;
    uint increments = 0u, carries = 0u, carry;
    for (uint word = first; word < teams * team_words; word += step, judged++) {
        uvec2 value = uvec2(words[word * spacing], 0u);
        if (type == U64) value.y = words[word * spacing + 1u];
        uint contenders = contenders_of(word % team_words, contention, team_threads);
        if (!is_right(value, contenders, turns)) wrong++;
        imbalance += (balance(value) - balance(start)) * ledger_weight(word);
        increments = uaddCarry(increments, value.x - start.x, carry);
        carries += carry;
    }
    for (uint thread = first; thread < tally_count; thread += step, judged++) {
        if (tallies[thread].x != turns) wrong++;
        imbalance -= tallies[thread].y;
    }
    if (leader) verdict = Verdict(turns, 0u, 0u, 0u, 0u, 0u);
    barrier();
    atomicAdd(verdict.judged, judged);
    atomicAdd(verdict.imbalance, imbalance);
    if (wrong > 0u) atomicAdd(verdict.wrong, wrong);
    if (op == CAS_LOOP) {
        uaddCarry(atomicAdd(verdict.increments_low, increments), increments, carry);
        atomicAdd(verdict.increments_high, carries + carry);
    }
    barrier();
    if (leader) verdicts[slot][gl_WorkGroupID.x] = verdict;
}
