package accounting

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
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
	// Releases before 6.2 lack the two fields about advance reservations.
	fewestFields = fieldCount - 2
)

// A field is a member of a record, with its name in a line of JSON.
type field struct {
	name string
	value
}

type value interface {
	appendTo(line []byte) []byte
	read(word string) (ok bool)
}

// fields lists the record's members in the order of a line.
func (r *Record) fields() [fieldCount]field {
	return [...]field{
		{"qname", (*text)(&r.Queue)}, {"hostname", (*text)(&r.Host)}, {"group", (*text)(&r.Group)}, {"owner", (*text)(&r.Owner)},
		{"job_name", (*text)(&r.Name)}, {"job_number", (*whole)(&r.Job)}, {"account", (*text)(&r.Account)}, {"priority", (*whole)(&r.Priority)},
		{"submission_time", &r.Submitted}, {"start_time", &r.Started}, {"end_time", &r.Ended},
		{"failed", (*whole)(&r.Failed)}, {"exit_status", (*whole)(&r.ExitStatus)}, {"ru_wallclock", (*whole)(&r.Wallclock)},
		{"ru_utime", (*decimal)(&r.UserTime)}, {"ru_stime", (*decimal)(&r.SystemTime)}, {"ru_maxrss", (*decimal)(&r.MaxRSS)},
		{"ru_ixrss", (*whole)(&r.SharedText)}, {"ru_ismrss", (*whole)(&r.SharedMemory)}, {"ru_idrss", (*whole)(&r.UnsharedData)}, {"ru_isrss", (*whole)(&r.Stack)},
		{"ru_minflt", (*whole)(&r.MinorFaults)}, {"ru_majflt", (*whole)(&r.MajorFaults)}, {"ru_nswap", (*whole)(&r.Swaps)},
		{"ru_inblock", (*decimal)(&r.BlocksIn)}, {"ru_oublock", (*whole)(&r.BlocksOut)},
		{"ru_msgsnd", (*whole)(&r.MessagesSent)}, {"ru_msgrcv", (*whole)(&r.MessagesReceived)}, {"ru_nsignals", (*whole)(&r.Signals)},
		{"ru_nvcsw", (*whole)(&r.VoluntarySwitches)}, {"ru_nivcsw", (*whole)(&r.InvoluntarySwitches)},
		{"project", (*text)(&r.Project)}, {"department", (*text)(&r.Department)}, {"granted_pe", (*text)(&r.ParallelEnvironment)},
		{"slots", (*whole)(&r.Slots)}, {"task_number", (*whole)(&r.Task)}, {"cpu", (*decimal)(&r.CPU)}, {"mem", (*decimal)(&r.Memory)}, {"io", (*decimal)(&r.IO)},
		{"category", (*text)(&r.Category)}, {"iow", (*decimal)(&r.IOWait)}, {"pe_taskid", (*text)(&r.Launch)}, {"maxvmem", (*decimal)(&r.PeakMemory)},
		{"arid", (*whole)(&r.AdvanceReservation)}, {"ar_submission_time", &r.AdvanceReservationSubmitted},
	}
}

// laterFields lists the members that follow the classic ones in Univa's lines.
func (r *Record) laterFields() []field {
	return []field{
		{"job_class", (*text)(&r.Class)}, {"deleted_by", (*text)(&r.DeletedBy)}, {"maxrss", (*decimal)(&r.PeakRSS)}, {"maxpss", (*decimal)(&r.PeakPSS)},
		{"submit_host", (*text)(&r.SubmitHost)}, {"cwd", (*text)(&r.Directory)}, {"submit_cmd_line", (*text)(&r.SubmitCommand)},
		{"wallclock", (*decimal)(&r.Elapsed)}, {"ioops", (*whole)(&r.IOOperations)}, {"bound_cores", (*text)(&r.BoundCores)},
	}
}

// AppendLine adds the record's classic line, with its newline.
func (r *Record) AppendLine(lines []byte) []byte {
	for _, f := range r.fields() {
		lines = append(f.appendTo(lines), ':')
	}
	lines[len(lines)-1] = '\n'
	return lines
}

// ParseLine reads a line of an accounting file: a classic one, a longer one of Univa's, or Open Cluster Scheduler's JSON.
// An upgrade leaves several forms in one file. A comment or a blank line gives no record.
func ParseLine(line string) (*Record, error) {
	line = strings.TrimSpace(line)
	if line == "" || line[0] == '#' {
		return nil, nil
	}
	record := new(Record)
	read := record.readFields
	if line[0] == '{' {
		read = record.readJSON
	}
	if err := read(line); err != nil {
		return nil, err
	}
	return record, nil
}

func (r *Record) readFields(line string) error {
	words := strings.Split(line, ":")
	if end := categoryEnd(words); end > categoryField+1 {
		words = slices.Replace(words, categoryField, end, strings.Join(words[categoryField:end], ":"))
	}
	if len(words) < fieldCount && len(words) != fewestFields {
		return fmt.Errorf("an accounting record has %d fields, and this line has %d", fieldCount, len(words))
	}
	if len(words) > fieldCount {
		for i := range words {
			words[i] = strings.ReplaceAll(words[i], "\xff", ":") // as Univa writes a colon
		}
		// These differ between releases, and a record is worth having without them.
		for i, f := range r.laterFields() {
			if fieldCount+i < len(words) {
				f.read(words[fieldCount+i])
			}
		}
	}
	for i, f := range r.fields() {
		if i < len(words) && !f.read(words[i]) {
			return fmt.Errorf("field %d is %.40q, which is not a number", i+1, words[i])
		}
	}
	return nil
}

// categoryEnd finds the word after the category, whose colons Grid Engine writes as they are. A number, a launch's name and
// a number follow it. The search is short, so that a line that was cut off does not take the whole next line for its category.
func categoryEnd(words []string) int {
	isNumber := func(i int) bool { return new(decimal).read(words[i]) }
	for end := categoryField + 1; end+2 < len(words) && end < 2*categoryField; end++ {
		isLaunch := words[end+1] == None || strings.Contains(words[end+1], ".") && !isNumber(end+1)
		if isNumber(end) && isLaunch && isNumber(end+2) {
			return end
		}
	}
	return categoryField + 1
}

func (r *Record) readJSON(line string) error {
	type object = map[string]json.RawMessage
	var members object
	// Release 9.0 has "usage" where later ones have "eusage".
	var groups struct{ Rusage, Usage, Eusage object }
	err := json.Unmarshal([]byte(line), &members)
	if err == nil && members["usage"] != nil {
		err = json.Unmarshal(members["usage"], &groups)
	}
	if err != nil {
		return fmt.Errorf("the line is not an accounting record in JSON: %w", err)
	} else if members["job_number"] == nil {
		return errors.New("the line has no job_number, so it is not an accounting record")
	}
	for _, group := range []object{groups.Rusage, groups.Usage, groups.Eusage} {
		maps.Copy(members, group)
	}
	if launch := members["pe_task_id"]; launch != nil {
		members["pe_taskid"] = launch
	}
	classic := r.fields()
	for _, f := range append(classic[:], r.laterFields()...) {
		if member := members[f.name]; member != nil && !f.readJSON(member) {
			return fmt.Errorf("%s cannot be %.40s", f.name, member)
		}
	}
	for _, name := range []*string{&r.Project, &r.Department, &r.ParallelEnvironment, &r.Category, &r.Launch} {
		*name = cmp.Or(*name, None)
	}
	return nil
}

func (f field) readJSON(member json.RawMessage) bool {
	if t, isText := f.value.(*text); isText {
		return json.Unmarshal(member, (*string)(t)) == nil
	}
	return bytes.Equal(member, []byte("null")) || f.read(string(member))
}

func (t *Time) appendTo(line []byte) []byte { return strconv.AppendInt(line, t.Unix(), 10) }

// read tells seconds, milliseconds and microseconds apart by their size. Univa's upgrade converts old lines, and leaves no other sign of that.
func (t *Time) read(word string) bool {
	var number decimal
	ok := number.read(word)
	switch {
	case number < 1e11:
		number *= 1e6
	case number < 1e14:
		number *= 1e3
	}
	t.micros = int64(number)
	return ok && 0 <= number && number < 1e17
}

// text is a field that is written with escapes.
type text string

func (t *text) appendTo(line []byte) []byte { return AppendEscaped(line, string(*t), ":") }

func (t *text) read(word string) bool {
	*t = text(Unescape(word))
	return true
}

// AppendEscaped writes \xNN for each byte of the separators, of whatever cannot be printed, and of what would look like such an escape.
func AppendEscaped(line []byte, text, separators string) []byte {
	if !strings.ContainsAny(text, separators) && !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' || r == '\\' }) {
		return append(line, text...)
	}
	for rest := text; rest != ""; {
		r, size := utf8.DecodeRuneInString(rest)
		if !strings.ContainsRune(separators, r) && r != utf8.RuneError && unicode.IsPrint(r) && !strings.HasPrefix(rest, `\x`) {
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

// Unescape is the reverse of AppendEscaped.
func Unescape(word string) string {
	pieces := strings.Split(word, `\x`)
	for i, piece := range pieces[1:] {
		pieces[i+1] = `\x` + piece
		if code, err := strconv.ParseUint(piece[:min(2, len(piece))], 16, 8); err == nil && len(piece) >= 2 {
			pieces[i+1] = string([]byte{byte(code)}) + piece[2:]
		}
	}
	return strings.Join(pieces, "")
}

type whole int64

func (w *whole) appendTo(line []byte) []byte { return strconv.AppendInt(line, int64(*w), 10) }

// read takes a fraction too, since some releases of Grid Engine write one where others write a whole number.
func (w *whole) read(word string) bool {
	var number decimal
	ok := number.read(word)
	*w = whole(math.Round(float64(number)))
	return ok
}

type decimal float64

func (d *decimal) appendTo(line []byte) []byte {
	return strconv.AppendFloat(line, float64(*d), 'f', 6, 64)
}

func (d *decimal) read(word string) bool {
	number, err := strconv.ParseFloat(word, 64)
	if err != nil || math.IsNaN(number) || math.IsInf(number, 0) {
		return false
	}
	*d = decimal(number)
	return true
}
