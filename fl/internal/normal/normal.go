// Package normal draws from the normal distribution by comparing random integers,
// with no floating point (Karney, "Sampling exactly from the normal distribution").
package normal

import "math/rand/v2"

const bits = 30

// Deviation is that of the variable that [Floor] rounds.
const Deviation = 1 << bits

// Floor returns a normal variable of mean 0, rounded down to a whole number. It is
// exact unless two of the 64-bit numbers that it compares are equal.
func Floor(r *rand.Rand) int64 {
	for {
		// The magnitude is k deviations and the fraction x/2⁶⁴ of another.
		k := 0
		for rootOfE(r) {
			k++
		}
		accepted := true
		for i := 0; accepted && i < k*(k-1); i++ {
			accepted = rootOfE(r)
		}
		x := r.Uint64()
		for i := 0; accepted && i <= k; i++ {
			accepted = fraction(r, k, x)
		}
		if !accepted {
			continue
		}
		magnitude := int64(k)<<bits | int64(x>>(64-bits))
		if r.Uint64()&1 == 0 {
			return magnitude
		}
		return -magnitude - 1
	}
}

// rootOfE is true with the probability exp(-1/2): that a falling run of uniform
// numbers below 1/2 has an even length.
func rootOfE(r *rand.Rand) bool {
	for last, even := uint64(1<<63), true; ; even = !even {
		next := r.Uint64()
		if next >= last {
			return even
		}
		last = next
	}
}

// fraction is true with the probability exp(-x(2k+x)/(2k+2)). Its run starts below
// x, and each number also has to pass a trial of the probability (2k+x)/(2k+2).
func fraction(r *rand.Rand, k int, x uint64) bool {
	for last, even := x, true; ; even = !even {
		next := r.Uint64()
		if next >= last {
			return even
		}
		if part := r.IntN(2*k + 2); part > 2*k || part == 2*k && r.Uint64() >= x {
			return even
		}
		last = next
	}
}
