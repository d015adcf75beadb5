// Package symbolic releases words and Markov chain trajectories with
// ε-differential privacy, after Chen, Leahy, Jones and Hale, "Differential
// Privacy for Symbolic Systems with Application to Markov Chains"
// (arXiv:2202.03325).
//
// A [Space] says which words may be released: any word over an alphabet, or the
// paths of a chain. A [Mechanism] replaces a secret word with one of the same
// length from that space. By default ε covers a whole word: any two of the same
// length are adjacent. Lengths, the space and its start state are public. To hide
// lengths and the presence of a word as well, use package synthetic.
//
// The results of [Mechanism.Privatize], [Mechanism.SampleInTwoSteps] and
// [Stream.Next] may be released, and each call spends ε again. Whatever else is
// computed from a secret word is as secret as the word.
package symbolic
