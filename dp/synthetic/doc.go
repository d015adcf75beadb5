// Package synthetic learns a Markov chain from secret cases with ε-differential
// privacy, and samples new cases from it.
//
// Two logs are neighbors if one has a case, of any length and content, that the
// other lacks. Exchanging one case for another is two such steps. Only the
// [symbolic.Space] is public.
//
// Everything in a [Chain], and any number of samples from it, may be released.
// Each call of [Learn] spends ε again.
package synthetic
