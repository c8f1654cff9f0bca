package accounting

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Header begins the accounting file. Some tools skip exactly four lines.
const Header = "# Version: 8.1.9\n# \n# Gridiron adds a line here for every run that ends.\n# \n"

const (
	fieldCount    = 45
	categoryField = 39
)

type field interface {
	appendTo(line []byte) []byte
	read(word string) (ok bool)
}

// fields lists the record's members in the order of a line.
func (r *Record) fields() [fieldCount]field {
	return [...]field{
		(*text)(&r.Queue), (*text)(&r.Host), (*text)(&r.Group), (*text)(&r.Owner), (*text)(&r.Name),
		(*whole)(&r.Job), (*text)(&r.Account), (*whole)(&r.Priority), (*whole)(&r.Submitted), (*whole)(&r.Started),
		(*whole)(&r.Ended), (*whole)(&r.Failed), (*whole)(&r.ExitStatus), (*whole)(&r.Wallclock), (*decimal)(&r.UserTime),
		(*decimal)(&r.SystemTime), (*decimal)(&r.MaxRSS), (*whole)(&r.SharedText), (*whole)(&r.SharedMemory), (*whole)(&r.UnsharedData),
		(*whole)(&r.Stack), (*whole)(&r.MinorFaults), (*whole)(&r.MajorFaults), (*whole)(&r.Swaps), (*decimal)(&r.BlocksIn),
		(*whole)(&r.BlocksOut), (*whole)(&r.MessagesSent), (*whole)(&r.MessagesReceived), (*whole)(&r.Signals), (*whole)(&r.VoluntarySwitches),
		(*whole)(&r.InvoluntarySwitches), (*text)(&r.Project), (*text)(&r.Department), (*text)(&r.ParallelEnvironment), (*whole)(&r.Slots),
		(*whole)(&r.Task), (*decimal)(&r.CPU), (*decimal)(&r.Memory), (*decimal)(&r.IO), (*text)(&r.Category),
		(*decimal)(&r.IOWait), (*text)(&r.Launch), (*decimal)(&r.PeakMemory), (*whole)(&r.AdvanceReservation), (*whole)(&r.AdvanceReservationSubmittedAt),
	}
}

// AppendLine adds the record's line, with its newline.
func (r *Record) AppendLine(lines []byte) []byte {
	for _, f := range r.fields() {
		lines = append(f.appendTo(lines), ':')
	}
	lines[len(lines)-1] = '\n'
	return lines
}

// ParseLine reads a line of the accounting file. A comment or a blank line gives no record.
func ParseLine(line string) (*Record, error) {
	line = strings.TrimSpace(line)
	if line == "" || line[0] == '#' {
		return nil, nil
	}
	words := strings.Split(line, ":")
	// Grid Engine writes the colons in a category as they are.
	if extra := len(words) - fieldCount; extra > 0 {
		end := categoryField + extra + 1
		words = slices.Replace(words, categoryField, end, strings.Join(words[categoryField:end], ":"))
	}
	// Releases before 6.2 lack the two fields about advance reservations.
	if len(words) != fieldCount && len(words) != fieldCount-2 {
		return nil, fmt.Errorf("an accounting record has %d fields, and this line has %d", fieldCount, len(words))
	}
	record := new(Record)
	fields := record.fields()
	for i, word := range words {
		if !fields[i].read(word) {
			return nil, fmt.Errorf("field %d is %.40q, which is not a number", i+1, word)
		}
	}
	return record, nil
}

// text is a field that is written with \xNN for whatever would break the line, upset a terminal or look like such an escape.
type text string

func (t *text) appendTo(line []byte) []byte {
	for rest := string(*t); rest != ""; {
		r, size := utf8.DecodeRuneInString(rest)
		if r != ':' && r != utf8.RuneError && unicode.IsPrint(r) && !strings.HasPrefix(rest, `\x`) {
			line = append(line, rest[:size]...)
		} else {
			for i := range size {
				line = fmt.Appendf(line, `\x%02x`, rest[i])
			}
		}
		rest = rest[size:]
	}
	return line
}

func (t *text) read(word string) bool {
	pieces := strings.Split(word, `\x`)
	for i, piece := range pieces[1:] {
		pieces[i+1] = `\x` + piece
		if code, err := strconv.ParseUint(piece[:min(2, len(piece))], 16, 8); err == nil && len(piece) >= 2 {
			pieces[i+1] = string([]byte{byte(code)}) + piece[2:]
		}
	}
	*t = text(strings.Join(pieces, ""))
	return true
}

type whole int64

func (w *whole) appendTo(line []byte) []byte { return strconv.AppendInt(line, int64(*w), 10) }

// read takes a fraction too, since some releases of Grid Engine write one where others write a whole number.
func (w *whole) read(word string) bool {
	var number decimal
	ok := number.read(word)
	*w = whole(number)
	return ok
}

type decimal float64

func (d *decimal) appendTo(line []byte) []byte {
	return strconv.AppendFloat(line, float64(*d), 'f', 6, 64)
}

func (d *decimal) read(word string) bool {
	number, err := strconv.ParseFloat(word, 64)
	*d = decimal(number)
	return err == nil && !math.IsNaN(number) && !math.IsInf(number, 0)
}
