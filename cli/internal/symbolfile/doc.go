// Package symbolfile reads and writes the files of the privacy commands:
// sequences, event logs, alphabets, edge lists, matrices and drawings of chains.
//
// Sequences and event logs are secret. Errors never quote them, and what one case
// holds never changes how another is read. Errors give the line, and leave the
// file's name to the caller.
package symbolfile
