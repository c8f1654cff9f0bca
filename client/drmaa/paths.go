package drmaa

import (
	"errors"
	"strings"

	"gridiron/client/submission"
	"gridiron/proto/pb"
)

const (
	homeMark    = "$drmaa_hd_ph$"
	workingMark = "$drmaa_wd_ph$"
	indexMark   = "$drmaa_incr_ph$"
)

// placeholders are what DRMAA's own placeholders in paths turn into. Neither dialect has these names.
func placeholders() []*pb.Binding {
	return []*pb.Binding{submission.Fact("DRMAA_INDEX", pb.Fact_FACT_TASK), submission.Fact("DRMAA_SCRATCH", pb.Fact_FACT_SCRATCH)}
}

const (
	home        = "${HOME}"
	index       = "${DRMAA_INDEX}"
	stagedInput = "${DRMAA_SCRATCH}/drmaa-input"
)

// expand leaves the home folder and the index for the executing host to fill in.
func (d *draft) expand(path string) (string, error) {
	if strings.Contains(path, indexMark) && len(d.Spec.Tasks) == 0 {
		return "", fail(denied, "%s is only for bulk jobs", indexMark)
	}
	for mark, folder := range map[string]string{homeMark: home, workingMark: "."} {
		if rest, found := strings.CutPrefix(path, mark); found {
			path = strings.TrimSuffix(folder+"/"+strings.TrimPrefix(rest, "/"), "/")
		}
	}
	if strings.Contains(path, homeMark) || strings.Contains(path, workingMark) {
		return "", errors.New("a placeholder for a folder can only begin a path")
	}
	return strings.ReplaceAll(path, indexMark, index), nil
}

func setDirectory(d *draft, path string) error {
	if strings.Contains(path, workingMark) {
		return fail(invalidValue, "it cannot depend on itself")
	}
	path, err := d.expand(path)
	d.Spec.Files.Directory = []byte(path)
	return err
}

// locate reads [HOST]:PATH. The host counts only for a stream that is transferred.
func (d *draft) locate(letter, value string) (at *pb.HostPath, transferred bool, err error) {
	host, path, found := strings.Cut(value, ":")
	if !found || path == "" || strings.Contains(host, "/") {
		return nil, false, errors.New("write :PATH or HOST:PATH")
	}
	path, err = d.expand(path)
	if err != nil || !strings.Contains(d.transfers, letter) {
		return &pb.HostPath{Path: []byte(path)}, false, err
	}
	if !absolute(path) {
		folder := string(d.Spec.Files.Directory)
		if !absolute(folder) {
			folder = home + "/" + folder
		}
		path = strings.TrimSuffix(folder, "/") + "/" + strings.TrimPrefix(path, "./")
	}
	return &pb.HostPath{Host: host, Path: []byte(path)}, true, nil
}

func absolute(path string) bool { return strings.HasPrefix(path, "/") || strings.HasPrefix(path, home) }

func setInput(d *draft, value string) error {
	at, transferred, err := d.locate("i", value)
	if transferred {
		d.Spec.Files.StageIn = append(d.Spec.Files.StageIn, &pb.Transfer{Local: []byte(stagedInput), Remote: at})
		at = &pb.HostPath{Path: []byte(stagedInput)}
	}
	d.Spec.Files.Input = []*pb.HostPath{at}
	return err
}

func (d *draft) direct(letter, value string, written *[]*pb.HostPath, delivered **pb.HostPath) error {
	at, transferred, err := d.locate(letter, value)
	*written, *delivered = []*pb.HostPath{at}, nil
	if transferred {
		*written, *delivered = nil, at
	}
	return err
}
