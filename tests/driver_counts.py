"""What the fake kernel's GPUs count between two samples. A Mali there has 3 cores and 2 slices."""

G52, G78, G710 = "72120000 0 11 13", "92020010 0 11 38", "a8670000 1 1 18"
G715, G725, G1 = "b8020000 1 1 18", "d0000000 1 1 30", "0e000001f0000000 1 1 36"
FRONT_END, MEMORY, CORE, CLOCK = 0, 2, 3, 9
MALI = {
    (FRONT_END, 4): 1000,
    (FRONT_END, 6): 1000,
    (CORE, 26): 900,  # active
    (CORE, 27): 600,  # FMA
    (CORE, 28): 200,  # convert; on Bifrost, all instructions
    (CORE, 29): 50,  # special; on Bifrost, those that diverged
    (CORE, 118): 350,
    (CORE, 44): 75,
    (CORE, 45): 25,
    (CORE, 46): 10,
    (CORE, 39): 40,
    (CORE, 43): 30,
    (CORE, 56): 100,
    (MEMORY, 26): 400,
    (MEMORY, 29): 100,
    (MEMORY, 32): 600,
    (MEMORY, 47): 150,
}
ADRENO = {(10, 0): 1000, (10, 1): 1500, (10, 2): 200, (8, 8): 400, (8, 18): 50}
