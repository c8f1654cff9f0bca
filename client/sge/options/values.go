package options

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/client/submission"
	syntax "gridiron/policy/options"
	"gridiron/policy/pattern"
	"gridiron/proto/pb"
)

var errEmpty = errors.New("the value is empty")

func parseYesNo(value string) (bool, error) {
	switch strings.ToLower(value) {
	case "y", "yes":
		return true, nil
	case "n", "no":
		return false, nil
	}
	return false, errors.New("write y or n")
}

func parseNoYes(value string) (bool, error) {
	yes, err := parseYesNo(value)
	return !yes, err
}

func parseChoice(value string) (*bool, error) {
	yes, err := parseYesNo(value)
	return &yes, err
}

func parseText(value string) (string, error) {
	if !utf8.ValidString(value) {
		return "", errors.New("it is not UTF-8 text")
	}
	return value, nil
}

func parseNames(value string) ([]string, error) {
	text, err := parseText(value)
	return pattern.List(text), err
}

func parseJobName(value string) ([]byte, error) {
	if value == "" {
		return nil, errEmpty
	}
	return []byte(value), nil
}

func parseJobs(value string) (jobs [][]byte, _ error) {
	for _, job := range pattern.List(value) {
		if !strings.EqualFold(job, "NONE") {
			jobs = append(jobs, []byte(job))
		}
	}
	return jobs, nil
}

func parseCount(value string) (uint32, error) {
	count, err := strconv.ParseUint(value, 10, 31)
	if err != nil {
		return 0, fmt.Errorf("write a whole number from 0 to %d", math.MaxInt32)
	}
	return uint32(count), nil
}

func parsePriority(value string) (int32, error) {
	priority, err := strconv.ParseInt(value, 10, 32)
	if err != nil || priority < -1023 || priority > 1024 {
		return 0, errors.New("invalid priority: write a whole number from -1023 to 1024")
	}
	return int32(priority), nil
}

// parseTasks also takes FIRST:LAST, which Kaldi writes.
func parseTasks(value string) ([]*pb.Range, error) {
	pieces := strings.Split(value, ",")
	for i, piece := range pieces {
		if !strings.Contains(piece, "-") {
			pieces[i] = strings.Replace(piece, ":", "-", 1)
		}
	}
	return syntax.ParseTasks(strings.Join(pieces, ","))
}

func parseParallelism(value string) (*pb.Parallelism, error) {
	name, slots, _ := strings.Cut(value, " ")
	if name == "" {
		return nil, errEmpty
	}
	name, err := parseText(name)
	parallelism := &pb.Parallelism{Environment: name}
	for piece := range strings.SplitSeq(slots, ",") {
		low, high, spans := strings.Cut(strings.TrimSpace(piece), "-")
		if !spans {
			high = low
		}
		first, lowErr := parseCount(cmp.Or(low, "1"))
		last, highErr := parseCount(cmp.Or(high, strconv.Itoa(math.MaxInt32)))
		if lowErr != nil || highErr != nil || low+high == "" || first == 0 || last < first {
			return nil, fmt.Errorf("%q is not a slot range: write N, N-M, N- or -M, counting up from 1", piece)
		}
		parallelism.Slots = append(parallelism.Slots, &pb.Range{First: first, Last: last, Step: 1})
	}
	return parallelism, err
}

// FormatParallelism is the value of -pe.
func FormatParallelism(parallelism *pb.Parallelism) string {
	pieces := make([]string, len(parallelism.Slots))
	for i, slots := range parallelism.Slots {
		switch pieces[i] = fmt.Sprint(slots.First); slots.Last {
		case slots.First:
		case math.MaxInt32:
			pieces[i] += "-"
		default:
			pieces[i] += fmt.Sprint("-", slots.Last)
		}
	}
	return parallelism.Environment + " " + strings.Join(pieces, ",")
}

// parsePaths reads [[HOST]:]PATH,... Only one path may be for the rest of the
// hosts, so a comma between two such paths is part of one.
func parsePaths(value string) ([]*pb.HostPath, error) {
	var paths []*pb.HostPath
	for piece := range strings.SplitSeq(value, ",") {
		host, path, found := strings.Cut(piece, ":")
		if !found || strings.ContainsFunc(host, notInHostName) {
			host, path, found = "", piece, false
		}
		if n := len(paths); n > 0 && !found && paths[n-1].Host == "" {
			paths[n-1].Path = append(paths[n-1].Path, ","+piece...)
			continue
		}
		if path == "" {
			return nil, errEmpty
		}
		if slices.ContainsFunc(paths, func(other *pb.HostPath) bool { return other.Host == host }) {
			return nil, errors.New("two paths are for the same host")
		}
		paths = append(paths, &pb.HostPath{Host: host, Path: []byte(path)})
	}
	return paths, nil
}

func notInHostName(r rune) bool {
	return !strings.ContainsRune("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_", r)
}

func setDirectory(r *Request, path string) error {
	if path == "" {
		return errEmpty
	}
	// The executing host makes an absolute path of ~ and $HOME.
	if !slices.ContainsFunc([]string{"/", "~", "$HOME", "${HOME}"}, func(start string) bool { return strings.HasPrefix(path, start) }) {
		here, err := submission.WorkingFolder()
		if err != nil {
			return err
		}
		path = submission.ThroughHome(filepath.Join(here, path))
	}
	r.Spec.Files.Directory = []byte(path)
	return nil
}

func parseMoment(value string) (*timestamppb.Timestamp, error) {
	moment, err := syntax.ParseTime(value, time.Now())
	return timestamppb.New(moment), err
}

func addResources(r *Request, value string) error {
	resources, err := syntax.ParseResources(value)
	r.wish().Resources = submission.Override(r.wish().Resources, resources, (*pb.Resource).GetName)
	return err
}

func noMail(r *Request) { r.Spec.Mail = &pb.Mail{Recipients: r.Spec.Mail.Recipients} }

func addMailEvents(r *Request, value string) error {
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
			noMail(r)
		case ',':
		default:
			return errors.New("the -m option takes the letters b, e, a, s and n")
		}
	}
	return nil
}

// FormatHolds is the value of -h that sets the holds.
func FormatHolds(holds []pb.Hold) string {
	letters := make([]byte, len(holds))
	for i, hold := range holds {
		letters[i] = "uos"[hold-pb.Hold_HOLD_USER]
	}
	return string(letters)
}

func setHolds(r *Request, value string) error {
	all := []pb.Hold{pb.Hold_HOLD_USER, pb.Hold_HOLD_OPERATOR, pb.Hold_HOLD_SYSTEM}
	for _, letter := range strings.ReplaceAll(value, ",", "") {
		switch i := strings.IndexRune("uosUOSn", letter); {
		case i < 0:
			return errors.New("write u, o or s to set a hold, U, O or S to release one, or n for none")
		case letter == 'n':
			r.Holds, r.Releases = nil, all
		case i < len(all):
			r.Holds = submission.Override(r.Holds, all[i:i+1], pb.Hold.String)
		default:
			r.Releases = append(r.Releases, all[i-len(all)])
		}
	}
	return nil
}

func setCheck(r *Request, value string) error {
	check, known := map[string]pb.Check{
		"n": pb.Check_CHECK_UNSPECIFIED, "w": pb.Check_CHECK_UNSPECIFIED,
		"e": pb.Check_CHECK_REFUSE, "v": pb.Check_CHECK_ONLY, "p": pb.Check_CHECK_ONLY_NOW,
	}[value]
	if !known {
		return errors.New("write e, w, n, v or p")
	}
	r.Check, r.Unchecked = check, value == "n"
	return nil
}
