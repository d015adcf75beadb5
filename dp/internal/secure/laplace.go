package secure

import "math/rand/v2"

// Laplace draws an integer z with probability exactly proportional to
// exp(−|z|·above/below). Both are at least 1, and below is under 2⁵⁰.
//
// It is the method of Canonne, Kamath and Steinke, "The Discrete Gaussian for
// Differential Privacy" (2020), and needs only uniform integers.
func Laplace(random *rand.Rand, above, below uint64) int64 {
	for {
		// The rest and the whole multiples of below make a geometric variable
		// of ratio exp(−1/below).
		fine := random.Uint64N(below)
		if !decays(random, fine, below) {
			continue
		}
		for decays(random, 1, 1) {
			fine += below
		}
		size := int64(fine / above)
		if random.Uint64()&1 == 0 {
			return size
		}
		if size != 0 { // Or 0 would be drawn under both signs.
			return -size
		}
	}
}

// decays is true with probability exp(−x), for x = above/below ≤ 1. A run of
// successes at x, x/2, x/3, … has an even length with just that probability.
func decays(random *rand.Rand, above, below uint64) bool {
	run := uint64(0)
	for (above == below || random.Uint64N(below) < above) && (run == 0 || random.Uint64N(run+1) == 0) {
		run++
	}
	return run%2 == 0
}
