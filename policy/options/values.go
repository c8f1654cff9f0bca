package options

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"gridiron/policy/pattern"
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
			r.Holds = LastOfEach(append(r.Holds, all[i]), pb.Hold.String)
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
const checkLetters = "wevp"

func readCheck(r *Request, value string) error {
	if len(value) != 1 || !strings.Contains(checkLetters+"n", value) {
		return errors.New("write e, w, n, v or p")
	}
	r.Check, r.Unchecked = pb.Check(max(strings.Index(checkLetters, value), 0)), value == "n"
	return nil
}

func writeCheck(r *Request) string {
	if r.Check < pb.Check_CHECK_REFUSE || int(r.Check) >= len(checkLetters) {
		return ""
	}
	return checkLetters[r.Check : r.Check+1]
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
