// Package shell writes text so that a POSIX shell reads it as one word.
package shell

import (
	"regexp"
	"strings"
)

var plain = regexp.MustCompile(`^[\w./=+:,-]+$`)

// Quote puts text in single quotes.
func Quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// Command joins a program and its arguments, and quotes those that need it.
func Command(words ...string) string {
	written := make([]string, len(words))
	for i, word := range words {
		if written[i] = word; !plain.MatchString(word) {
			written[i] = Quote(word)
		}
	}
	return strings.Join(written, " ")
}
