package table

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/gauntlet/gauntlet/internal/textfile"
)

var (
	authorHeadings = []string{"author", "speaker", "user", "client"}
	textHeadings   = []string{"text", "body", "message", "comment"}
)

// EachText visits the rows of a table with columns of authors and texts. An
// empty heading stands for the usual ones. Of the options, it takes Client, ByHeader
// and Notice.
func EachText(file io.Reader, o Options, textHeading string, visit func(author, text string)) error {
	lines, rest, err := head(file, o.ByHeader)
	if err != nil {
		return err
	}
	wanted := [2][]string{authorHeadings, textHeadings}
	for k, heading := range []string{o.Client, textHeading} {
		if heading != "" {
			wanted[k] = []string{heading}
		}
	}
	first := ""
	for i, line := range lines {
		first = cmp.Or(first, strings.TrimSpace(line))
		for _, separator := range textfile.Separators {
			cells := textfile.Split(line, separator)
			author, text := find(cells, wanted[0]...), find(cells, wanted[1]...)
			if author < 0 || text < 0 {
				continue
			}
			l := layout{separator: separator, width: len(cells), header: textfile.Row{Cells: cells, Line: i + 1}}
			if o.ByHeader {
				return l.rowsAlone(lines, rest, o.Notice, l.textFit(line, author, text), func(row textfile.Row) error {
					visit(row.Cells[author], row.Cells[text])
					return nil
				})
			}
			return rowsFrom(i+2, lines, rest, separator, func(row textfile.Row) error {
				switch {
				case len(row.Cells) > l.width:
					return l.tooWide(row)
				case cellAt(row, author) == "":
					return fmt.Errorf("line %d has nothing in %s", row.Line, l.show(author))
				}
				visit(row.Cells[author], cellAt(row, text))
				return cmp.Or(textfile.Check(row.Cells[author], row.Line), textfile.Check(cellAt(row, text), row.Line))
			})
		}
	}
	return fmt.Errorf("no header names both the author (%s) and the text (%s): set data.client_column and data.text_column to their headings; the file starts with %.200q",
		strings.Join(wanted[0], ", "), strings.Join(wanted[1], ", "), first)
}

// textFit returns a test of a line against the header alone, which does not quote
// it. It is strict because the later lines of a long text must not pass for rows.
func (l layout) textFit(header string, author, text int) func(string, textfile.Row) error {
	separator := string(l.separator)
	spaced := func(line string) bool {
		_, after, _ := strings.Cut(line, separator)
		return strings.HasPrefix(after, " ")
	}
	return func(line string, row textfile.Row) error {
		switch {
		case !utf8.ValidString(line):
			return fmt.Errorf("line %d, which is not UTF-8", row.Line)
		case cellAt(row, author) == "" || cellAt(row, text) == "" || strings.Count(line, separator) < l.width-1:
			return fmt.Errorf("line %d, which lacks an author, a text or another cell", row.Line)
		case spaced(line) && !spaced(header):
			return fmt.Errorf("line %d, which has a space after its first %q, as prose does and the header does not", row.Line, l.separator)
		}
		return nil
	}
}
