package options

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"google.golang.org/protobuf/types/known/durationpb"

	"gridiron/policy/pattern"
	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

// The accessors of the options that are more than one plain field.

// writeAccount lets a verifier in the client see whether the user has named an account.
func writeAccount(r *Request) string {
	return when(r.Command == 0 || r.Spec.Account != DefaultAccount, r.Spec.Account)
}

func correctAccount(r *Request, value string) error {
	r.Spec.Account = cmp.Or(value, DefaultAccount)
	return nil
}

func runsBinary(r *Request) bool {
	kind := r.Spec.Command.Kind
	return kind == pb.Command_KIND_SHELL_LINE || kind == pb.Command_KIND_PROGRAM
}

func writeBinary(r *Request) string { return when(runsBinary(r), "y") }

func correctBinary(r *Request, value string) error {
	switch wanted, err := flag.fromVerifier(value); {
	case err != nil || wanted == runsBinary(r):
		return err
	case r.Spec.Command.Kind != pb.Command_KIND_SCRIPT:
		return errors.New("the job came without a script")
	}
	r.Spec.Command.Kind, r.Script = pb.Command_KIND_SHELL_LINE, nil
	return nil
}

func readShell(r *Request, value string) error {
	shell, err := parseYesNo(value)
	r.NoShell = !shell
	return err
}

func writeShell(r *Request) string { return when(r.Spec.Command.Kind == pb.Command_KIND_PROGRAM, "n") }

// correctShell leaves a script alone, as -shell does.
func correctShell(r *Request, value string) error {
	shell, err := flag.fromVerifier(cmp.Or(value, "y"))
	if runsBinary(r) {
		r.Spec.Command.Kind = map[bool]pb.Command_Kind{true: pb.Command_KIND_SHELL_LINE, false: pb.Command_KIND_PROGRAM}[shell]
	}
	return err
}

// readSync takes Univa's l, for leaving the pending list, as r.
func readSync(r *Request, value string) (err error) {
	r.SyncStart = strings.ContainsAny(value, "rl")
	r.Sync = strings.Contains(value, "x")
	if value == "" || strings.Trim(value, "rlx") != "" {
		if r.Sync, err = parseYesNo(value); err != nil {
			return errors.New("write y or x for the job's end, r for its start, rx for both, or n")
		}
	}
	return nil
}

var umask = &notation[*uint32]{
	parse: func(value string) (*uint32, error) {
		mask, err := strconv.ParseUint(value, 8, 9)
		if err != nil {
			return nil, errors.New("write an octal mask, such as 027")
		}
		return new(uint32(mask)), nil
	},
	format: func(mask *uint32) string {
		if mask == nil {
			return ""
		}
		return fmt.Sprintf("%04o", *mask)
	},
	wanted: "an octal mask",
}

// JobName makes a job's name of its script's or its program's.
func JobName(file string) []byte {
	var name []byte
	// Unlike strings.Map, this keeps bytes that are not UTF-8.
	for _, letter := range strings.Split(path.Base(cmp.Or(file, "job")), "") {
		if strings.ContainsFunc(letter, unicode.IsControl) || strings.ContainsAny(letter, ` /:@\*?`) {
			letter = "_"
		}
		name = append(name, letter...)
	}
	return name
}

func readDirectory(r *Request, path string) (err error) {
	if path == "" {
		return errEmpty
	}
	// The executing host makes an absolute path of ~ and $HOME.
	if !slices.ContainsFunc([]string{"/", "~", "$HOME", "${HOME}"}, func(start string) bool { return strings.HasPrefix(path, start) }) {
		path, err = r.Submitter.Absolute(path)
	}
	r.Spec.Files.Directory = []byte(path)
	return err
}

// readVerifier takes NONE for no verifier. That leaves those of other sources in place.
func readVerifier(r *Request, url string) error {
	if !strings.EqualFold(url, "none") {
		r.Verifiers = append(r.Verifiers, url)
	}
	return nil
}

func resetMailEvents(r *Request) { r.Spec.Mail = &pb.Mail{Recipients: r.Spec.Mail.Recipients} }

func readMailEvents(r *Request, value string) error {
	for _, letter := range value {
		switch mail := r.Spec.Mail; letter {
		case 'b':
			mail.OnBegin = true
		case 'e':
			mail.OnEnd = true
		case 'a':
			mail.OnAbort = true
		case 's':
			mail.OnSuspend = true
		case 'n':
			resetMailEvents(r)
		case ',':
		default:
			return errors.New("the -m option takes the letters b, e, a, s and n")
		}
	}
	return nil
}

func writeMailEvents(r *Request) string {
	m := r.Spec.Mail
	return when(m.OnAbort, "a") + when(m.OnBegin, "b") + when(m.OnEnd, "e") + when(m.OnSuspend, "s")
}

// correctMailEvents keeps the settings of a Torque job's mail that have no letter here.
func correctMailEvents(r *Request, value string) error {
	if strings.Trim(value, "abesn,") != "" {
		return notA(value, "made of a, b, e, s and n")
	}
	m, has := r.Spec.Mail, func(letter string) bool { return strings.Contains(value, letter) }
	m.OnAbort, m.OnBegin, m.OnEnd, m.OnSuspend = has("a"), has("b"), has("e"), has("s")
	return nil
}

func writeRecipients(r *Request) string {
	return cmp.Or(names.format(r.Spec.Mail.Recipients), pattern.MailAddress(r.Submitter.User, r.Submitter.Host))
}

// FormatHolds is the value of -h that sets the holds.
func FormatHolds(holds []pb.Hold) string {
	letters := make([]byte, len(holds))
	for i, hold := range holds {
		letters[i] = "uos"[hold-pb.Hold_HOLD_USER]
	}
	return string(letters)
}

func readHolds(r *Request, value string) error {
	all := []pb.Hold{pb.Hold_HOLD_USER, pb.Hold_HOLD_OPERATOR, pb.Hold_HOLD_SYSTEM}
	for _, letter := range strings.ReplaceAll(value, ",", "") {
		switch i := strings.IndexRune("uosUOSn", letter); {
		case i < 0:
			return errors.New("write u, o or s to set a hold, U, O or S to release one, or n for none")
		case letter == 'n':
			r.Holds, r.Releases = nil, all
		case i < len(all):
			r.Holds = lastOfEach(append(r.Holds, all[i]), pb.Hold.Number)
		default:
			r.Releases = append(r.Releases, all[i-len(all)])
		}
	}
	return nil
}

func writeHold(r *Request) string { return when(slices.Contains(r.Holds, pb.Hold_HOLD_USER), "u") }

func correctHold(r *Request, value string) error {
	r.Holds = slices.DeleteFunc(r.Holds, func(hold pb.Hold) bool { return hold == pb.Hold_HOLD_USER })
	if value == "u" {
		r.Holds = append(r.Holds, pb.Hold_HOLD_USER)
	} else if value != "n" && value != "" {
		return notA(value, "u or n")
	}
	return nil
}

// checkLetters are the values of -w, by pb.Check. The letter n checks as w does, and only keeps quiet.
var checkLetters = []string{"w", "e", "v", "p"}

func readCheck(r *Request, value string) error {
	check := slices.Index(checkLetters, value)
	if check < 0 && value != "n" {
		return errors.New("write e, w, n, v or p")
	}
	r.Check, r.Unchecked = pb.Check(max(check, 0)), value == "n"
	return nil
}

func writeCheck(r *Request) string {
	if r.Check < pb.Check_CHECK_REFUSE || int(r.Check) >= len(checkLetters) {
		return ""
	}
	return checkLetters[r.Check]
}

// correctCheck never turns a trial into a job, nor a job into a trial: the command waits for the one or the other.
func correctCheck(r *Request, value string) error {
	switch {
	case !slices.Contains([]string{"e", "w", "n", ""}, value):
		return notA(value, "e, w or n")
	case r.OnlyChecks():
		return nil
	}
	return readCheck(r, cmp.Or(value, "w"))
}

// OnlyChecks reports whether -w asks for a trial, which changes nothing.
func (r *Request) OnlyChecks() bool {
	return r.Check == pb.Check_CHECK_ONLY || r.Check == pb.Check_CHECK_ONLY_NOW
}

func (r *Request) checkpointing() *pb.Checkpointing {
	r.Spec.Checkpointing = cmp.Or(r.Spec.Checkpointing, &pb.Checkpointing{})
	return r.Spec.Checkpointing
}

func readCheckpoint(r *Request, value string) (err error) {
	if strings.EqualFold(value, "NONE") {
		r.Spec.Checkpointing = nil
		return nil
	}
	r.checkpointing().Environment, err = parseText(value)
	return err
}

func readOccasions(r *Request, value string) (err error) {
	switch {
	case value == "n":
		r.checkpointing().Occasions = new("")
	case value != "" && strings.Trim(value, "smxr") == "":
		if strings.Contains(value, "s") {
			r.Warn("-c s has no effect: jobs run on while their host's daemon is down")
		}
		r.checkpointing().Occasions = &value
	default:
		if r.checkpointing().Interval, err = ParseDuration(value); err != nil {
			return errors.New("write n, some of the letters s, m, x and r, or an interval such as 1:30:00")
		}
	}
	return nil
}

// Finish makes the edits, and checks what can be judged only once every source is in.
func (r *Request) Finish() error {
	if err := r.applyEdits(); err != nil {
		return err
	}
	c := r.Spec.Checkpointing
	switch {
	case c == nil || c.Environment != "":
	case c.GetOccasions() != "" || c.Interval != nil:
		return errors.New("-c needs a checkpoint environment: name one with -ckpt")
	default:
		r.Spec.Checkpointing = nil
	}
	return nil
}

var checkpointGroup = &Parameter{[]string{"ckpt", "c_occasion", "c_interval"}, tellCheckpointing, correctCheckpointing}

func tellCheckpointing(r *Request, tell func(name, value string)) {
	c := r.Spec.Checkpointing
	seconds := c.GetInterval().GetSeconds()
	tell("ckpt", c.GetEnvironment())
	tell("c_occasion", c.GetOccasions())
	tell("c_interval", when(seconds > 0, fmt.Sprintf("%02d:%02d:%02d", seconds/3600, seconds/60%60, seconds%60)))
}

func correctCheckpointing(r *Request, v Values) error {
	r.Spec.Checkpointing = nil
	if v["ckpt"] == "" {
		return nil
	}
	c := &pb.Checkpointing{Environment: v["ckpt"]}
	if occasions := v["c_occasion"]; strings.Trim(occasions, "nsmxr") != "" {
		return notA(occasions, "made of n, s, m, x and r")
	} else if occasions != "" {
		c.Occasions = &occasions
	}
	if v["c_interval"] != "" {
		interval, err := resource.Time.Parse(v["c_interval"])
		if err != nil || interval.Number > math.MaxInt32 {
			return notA(v["c_interval"], "a time")
		}
		c.Interval = durationpb.New(time.Duration(interval.Number) * time.Second)
	}
	r.Spec.Checkpointing = c
	return nil
}
