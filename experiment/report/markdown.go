package report

import (
	"bytes"
	"fmt"
	"strings"
)

var markdownText = strings.NewReplacer(
	"&", "&amp;", "<", "&lt;", ">", "&gt;", `\`, `\\`, "|", `\|`, "`", "\\`", "*", `\*`, "_", `\_`,
	"[", `\[`, "]", `\]`, "$", `\$`, "~", `\~`, "#", `\#`, "://", `\://`,
).Replace

func (c *content) markdown() ([]byte, error) {
	var b bytes.Buffer
	fmt.Fprintf(&b, "<!-- %s -->\n\n# %s\n\n%s.\n", signature, markdownText(c.Name), c.Status)
	if c.Caveat != "" {
		fmt.Fprintf(&b, "\n%s\n", c.Caveat)
	}
	for _, warning := range c.Warnings {
		fmt.Fprintf(&b, "\n> **Warning.** %s\n", markdownText(warning))
	}
	for _, g := range c.Overviews {
		g.markdown(&b, "##")
	}
	for _, s := range c.Sections {
		fmt.Fprintf(&b, "\n## Table %d: %s\n", s.number, markdownText(joinFacts(s.Title, s.About)))
		for _, g := range s.Grids {
			g.markdown(&b, "###")
		}
	}
	b.WriteString("\n## Provenance\n\n")
	for _, o := range c.Origins {
		if len(o.Values) > 0 {
			fmt.Fprintf(&b, "- %s: %s\n", o.Name, markdownText(o.String()))
		}
	}
	return b.Bytes(), nil
}

func (g grid) markdown(b *bytes.Buffer, level string) {
	fmt.Fprintf(b, "\n%s %s\n\n%s\n\n", level, g.Title, g.Meaning)
	for i, line := range g.Entries {
		for _, e := range line {
			if text := markdownText(e.String()); e.Strong && e.Numeric {
				fmt.Fprintf(b, "| **%s** ", text)
			} else {
				fmt.Fprintf(b, "| %s ", text)
			}
		}
		if b.WriteString("|\n"); i == 0 {
			b.WriteString("|---" + strings.Repeat("|--:", len(line)-1) + "|\n")
		}
	}
	if len(g.Notes) > 0 {
		fmt.Fprintf(b, "\n%s\n", markdownText(strings.Join(g.Notes, " ")))
	}
}
