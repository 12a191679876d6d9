// MoltenVK before 1.3 keeps the default of a specialization constant that sizes an array. So arrays
// are as long as any job needs, and a compiler drops the elements that a pipeline leaves unused.
// A buffer's last array may default to 1, which is how Metal declares one of any length.
const uint MAX_CHAINS = 8u, MAX_LOADS = 8u;
