// Package accounting filters accounting records, and converts them to and from the lines of Grid Engine's accounting file.
package accounting

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/proto/pb"
)

// None stands for an empty text in a record.
const None = "NONE"

// The units of a record's memory and I/O figures, in bytes.
const (
	Gigabyte = 1 << 30
	kilobyte = 1 << 10
	block    = 512
)

// Record is one line of the accounting file. It has all the fields that Grid Engine
// writes there, which are both more and fewer than a pb.AccountingRecord has.
type Record struct {
	Queue, Host, Group, Owner, Name, Account, Category string
	Project, Department, ParallelEnvironment, Launch   string

	Job, Task, Slots, Priority int64
	// Seconds since 1970, or 0 for never.
	Submitted, Started, Ended int64

	Failed     Failure
	ExitStatus int64

	// Seconds.
	Wallclock                         int64
	UserTime, SystemTime, CPU, IOWait float64
	// Gigabyte-seconds, gigabytes and bytes.
	Memory, IO, PeakMemory float64

	// The rest of getrusage(2). MaxRSS is in kilobytes.
	MaxRSS, BlocksIn                                  float64
	SharedText, SharedMemory, UnsharedData, Stack     int64
	MinorFaults, MajorFaults, Swaps, BlocksOut        int64
	MessagesSent, MessagesReceived, Signals           int64
	VoluntarySwitches, InvoluntarySwitches            int64
	AdvanceReservation, AdvanceReservationSubmittedAt int64
}

func RecordOf(e *pb.AccountingRecord) *Record {
	usage := e.GetUsage()
	r := &Record{
		Queue: e.Queue, Host: e.Host, Group: e.Group, Owner: e.Owner, Name: string(e.Name), Account: e.Account,
		Category: cmp.Or(e.Category, None), Project: cmp.Or(e.Project, None), Department: cmp.Or(e.Department, None),
		ParallelEnvironment: cmp.Or(e.ParallelEnvironment, None), Launch: cmp.Or(e.Launch, None),

		Job: int64(e.Job), Task: int64(e.Task), Slots: int64(e.Slots), Priority: int64(e.Priority),
		Submitted: e.Submitted.GetSeconds(), Started: e.Started.GetSeconds(), Ended: e.Ended.GetSeconds(),
		AdvanceReservation: int64(e.Reservation), Failed: FailureOf(e), ExitStatus: int64(e.Verdict.GetExitStatus()),

		UserTime: usage.GetUserTime().AsDuration().Seconds(), SystemTime: usage.GetSystemTime().AsDuration().Seconds(),
		Memory: usage.GetMemoryByteSeconds() / Gigabyte, PeakMemory: float64(usage.GetPeakMemoryBytes()),
		IO:     float64(usage.GetBlocksIn()+usage.GetBlocksOut()) * block / Gigabyte,
		MaxRSS: float64(usage.GetMaxRssBytes()) / kilobyte,

		MinorFaults: int64(usage.GetMinorFaults()), MajorFaults: int64(usage.GetMajorFaults()),
		BlocksIn: float64(usage.GetBlocksIn()), BlocksOut: int64(usage.GetBlocksOut()),
		VoluntarySwitches: int64(usage.GetVoluntarySwitches()), InvoluntarySwitches: int64(usage.GetInvoluntarySwitches()),
	}
	r.CPU = r.UserTime + r.SystemTime
	if r.Started != 0 {
		r.Wallclock = max(0, r.Ended-r.Started)
	}
	return r
}

// Proto is the reverse of RecordOf, as far as a line has the facts.
func (r *Record) Proto() *pb.AccountingRecord {
	verdict, disposition := r.Failed.verdict(uint32(r.ExitStatus))
	return &pb.AccountingRecord{
		Queue: r.Queue, Host: r.Host, Group: r.Group, Owner: r.Owner, Name: []byte(r.Name), Account: r.Account,
		Category: unlessNone(r.Category), Project: unlessNone(r.Project), Department: unlessNone(r.Department),
		ParallelEnvironment: unlessNone(r.ParallelEnvironment), Launch: unlessNone(r.Launch),

		Job: uint64(r.Job), Task: uint32(r.Task), Slots: uint32(r.Slots), Priority: int32(r.Priority),
		Submitted: timestampOf(r.Submitted), Started: timestampOf(r.Started), Ended: timestampOf(r.Ended),
		Verdict: verdict, Disposition: disposition, Reservation: uint64(r.AdvanceReservation),

		Usage: &pb.Usage{
			UserTime: durationOf(r.UserTime), SystemTime: durationOf(r.SystemTime),
			MemoryByteSeconds: r.Memory * Gigabyte, PeakMemoryBytes: uint64(r.PeakMemory), MaxRssBytes: uint64(r.MaxRSS * kilobyte),
			MinorFaults: uint64(r.MinorFaults), MajorFaults: uint64(r.MajorFaults),
			BlocksIn: uint64(r.BlocksIn), BlocksOut: uint64(r.BlocksOut),
			VoluntarySwitches: uint64(r.VoluntarySwitches), InvoluntarySwitches: uint64(r.InvoluntarySwitches),
		},
	}
}

func unlessNone(text string) string {
	if text == None {
		return ""
	}
	return text
}

func timestampOf(seconds int64) *timestamppb.Timestamp {
	if seconds == 0 {
		return nil
	}
	return &timestamppb.Timestamp{Seconds: seconds}
}

func durationOf(seconds float64) *durationpb.Duration {
	return durationpb.New(time.Duration(seconds * float64(time.Second)).Round(time.Microsecond))
}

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
