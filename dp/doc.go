// Package dp holds differentially private mechanisms for numbers. Those for
// words and paths are in package symbolic, and those for event logs in synthetic.
//
// Randomness is cryptographic unless the caller supplies a source.
package dp

// Guarantee is (ε, δ)-differential privacy.
type Guarantee struct {
	Epsilon, Delta float64
}
