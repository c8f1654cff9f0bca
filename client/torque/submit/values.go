package submit

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/client/cli"
	"gridiron/client/reach"
	"gridiron/client/script"
	"gridiron/client/submission"
	"gridiron/client/torque/pbs"
	"gridiron/policy/options"
	"gridiron/policy/pattern"
	"gridiron/proto/pb"
)

var errEmpty = errors.New("it is empty")

func checkText(value string) error {
	if !utf8.ValidString(value) {
		return errors.New("it is not UTF-8 text")
	}
	return nil
}

func list(value string) []string {
	return strings.FieldsFunc(value, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}

func setStart(r *request, value string) error {
	start, err := pbs.ParseTime(value, time.Now())
	r.Spec.NotBefore = timestamppb.New(start)
	return err
}

func setAccount(r *request, value string) {
	r.Spec.Account = strings.ReplaceAll(value, ":", "_")
	if r.Spec.Account != value {
		r.warn(fmt.Sprintf("the account is %s, since colons part the fields of the accounting", r.Spec.Account))
	}
}

func setTimeout(r *request, value string) error {
	seconds, err := strconv.ParseUint(value, 10, 31)
	if err != nil {
		return errors.New("write a number of seconds")
	}
	r.Timeout = new(time.Duration(seconds) * time.Second)
	return nil
}

func setCheckpoints(r *request, value string) error {
	for _, word := range list(value) {
		switch name, _, _ := strings.Cut(word, "="); name {
		case "n", "none", "u":
		case "s", "c", "w", "enabled", "shutdown", "periodic", "interval", "depth", "dir":
			r.warn(fmt.Sprintf("-c %s has no effect: no checkpoints are taken", word))
		default:
			return errors.New("write none")
		}
	}
	return nil
}

// setPrefix has nothing to set: the prefix is taken from the command line before the script is read.
func setPrefix(r *request, _ string) error {
	if r.place != (script.Place{}) {
		r.warn("-C has no effect inside a script")
	}
	return nil
}

// folder expands ~ and $HOME itself, since no shell sees a directive.
func (r *request) folder(path string) (string, error) {
	if path == "" {
		return "", errEmpty
	}
	path = fromHome(path)
	if !filepath.IsAbs(path) {
		path = submission.Join(r.origin, path)
	}
	info, err := os.Stat(path)
	if err != nil {
		return path, errors.New(cli.Reason(err))
	} else if !info.IsDir() {
		return path, errors.New("it is not a folder")
	}
	return filepath.Clean(path), nil
}

func fromHome(path string) string {
	first, rest, _ := strings.Cut(path, "/")
	if home := os.Getenv("HOME"); home != "" && slices.Contains([]string{"~", "$HOME", "${HOME}"}, first) {
		return home + "/" + rest
	}
	return path
}

func setDirectory(r *request, value string) (err error) {
	r.workdir, err = r.folder(value)
	if r.anyFolder && value != "" {
		err = nil
	}
	r.Spec.Files.Directory = []byte(r.workdir)
	return err
}

func setWorkdir(r *request, value string) (err error) {
	if r.workdir, err = r.folder(value); err != nil {
		return exit{exitNoFolder, fmt.Sprintf("Requested working directory '%s' is not a valid directory", value)}
	}
	return nil
}

var (
	argumentWord = pattern.LazyRegexp(`(?s)(?:"[^"]*"|'[^']*'|\\.|[^\s"'\\])+|\S`)
	quotedPiece  = pattern.LazyRegexp(`(?s)"([^"]*)"|'([^']*)'|\\(.)`)
)

// setArguments splits as a shell would, and expands nothing.
func setArguments(r *request, value string) error {
	r.Spec.Command.Arguments = nil
	for _, word := range argumentWord().FindAllString(value, -1) {
		if word == `"` || word == "'" {
			return fmt.Errorf("the quote %s is never closed", word)
		}
		r.Spec.Command.Arguments = append(r.Spec.Command.Arguments, []byte(quotedPiece().ReplaceAllString(word, "$1$2$3")))
	}
	return nil
}

func setHolds(r *request, value string) (err error) {
	if r.Holds, err = pbs.ParseHolds(value); err != nil {
		return misuse{err}
	}
	return nil
}

func setExclusive(r *request, _ string) error { return r.ask("naccesspolicy", "singlejob") }

func setMailEvents(r *request, value string) error {
	value = strings.ReplaceAll(value, ",", "")
	if value != "n" && value != "p" && (value == "" || strings.Trim(value, "abef") != "") {
		return errors.New("write n, p, or letters from a, b, e and f")
	}
	mail, has := r.Spec.Mail, func(letter string) bool { return strings.Contains(value, letter) }
	mail.OnAbort, mail.OnBegin, mail.OnEnd, mail.OnFailure = has("a"), has("b"), has("e"), has("f")
	// Unless -m p forbids all mail, Torque always reports a job that the cluster has ended.
	mail.Never, mail.OnIntervention = has("p"), !has("p")
	return nil
}

func setName(r *request, value string) error {
	if value == "" || strings.ContainsFunc(value, unicode.IsSpace) {
		return errors.New("a name is one word")
	}
	r.Spec.Name, r.Spec.DefaultName = options.JobName(strings.ReplaceAll(value, "/", "_")), false
	if string(r.Spec.Name) != value {
		r.warn(fmt.Sprintf(`the job is called %s, since a name cannot hold / \ : @ * or ?`, r.Spec.Name))
	}
	return nil
}

func setPreference(r *request, value string) error {
	number, err := strconv.ParseInt(value, 10, 11)
	if err != nil {
		return errors.New("write a whole number from -1024 to 1023")
	}
	r.Spec.Preference = int32(number)
	return nil
}

func setDestination(r *request, value string) {
	r.queue, r.Server, _ = strings.Cut(value, "@")
	r.places[r.queue] = r.place
}

func parseTruth(value string) (bool, error) {
	switch strings.ToLower(value) {
	case "y", "yes", "t", "true", "1":
		return true, nil
	case "n", "no", "f", "false", "0":
		return false, nil
	}
	return false, errors.New("write y or n")
}

func setRerunnable(r *request, value string) error {
	rerunnable, err := parseTruth(value)
	r.Spec.Rerunnable = &rerunnable
	return err
}

func setShell(r *request, value string) error {
	r.Spec.Command.Shell = nil
	for piece := range strings.SplitSeq(value, ",") {
		path, host, _ := strings.Cut(piece, "@")
		if !filepath.IsAbs(path) {
			return errors.New("write the shell's whole path")
		}
		r.Spec.Command.Shell = append(r.Spec.Command.Shell, &pb.HostPath{Host: host, Path: []byte(path)})
	}
	return checkText(value)
}

func checkUser(_ *request, value string) error {
	self, err := reach.Self()
	if err != nil {
		return err
	}
	for _, entry := range pattern.List(value) {
		entry = pattern.Unescape(entry)
		if name, _ := pattern.SplitUser(entry); name != self.Name && entry != self.Name {
			return pbs.BadUser.With(fmt.Sprintf("ruserok failed validating %s/%.60s: a job runs as the user who submits it", self.Name, name))
		}
	}
	return nil
}

func setArray(r *request, value string) (err error) {
	members, limit, limited := strings.Cut(value, "%")
	if strings.Contains(members, ":") {
		return pbs.BadArray.With("-t takes no step, but -J does")
	}
	r.Spec.TaskConcurrency = 0
	r.Spec.Tasks, err = pbs.ParseRanges(members)
	if err == nil && limited {
		return setSlotLimit(r, "%"+limit)
	}
	return err
}

var steppedRange = pattern.LazyRegexp(`^(\d+-\d+):([1-9]\d{0,8})(%.*)?$`)

func setSteppedArray(r *request, value string) error {
	parts := steppedRange().FindStringSubmatch(value)
	switch {
	case parts == nil && strings.Contains(value, ":"):
		return pbs.BadArray.With("write FIRST-LAST:STEP, with a step above 0")
	case parts == nil:
		return setArray(r, value)
	}
	err := setArray(r, parts[1]+parts[3])
	if step, _ := strconv.ParseUint(parts[2], 10, 32); err == nil { // nine digits fit
		r.Spec.Tasks[0].Step = uint32(step)
	}
	return err
}

func setSlotLimit(r *request, value string) error {
	number, only := strings.CutPrefix(value, "%")
	limit, err := strconv.ParseUint(number, 10, 31)
	switch {
	case !only:
		return pbs.BadArray.With("an array is altered as a whole, so -t takes only %N")
	case err != nil:
		return pbs.BadArray.With(fmt.Sprintf("%.60q is not a number of members", number))
	}
	r.Spec.TaskConcurrency = uint32(limit)
	return nil
}
