package submit

import (
	"errors"
	"os"
	"path/filepath"

	"gridiron/client/script"
	"gridiron/client/submission"
	"gridiron/policy/options"
	"gridiron/proto/pb"
)

// allowFolderVariable lets -cwd count, as in Grid Engine's DRMAA library.
const allowFolderVariable = "SGE_DRMAA_ALLOW_CWD"

// Compose drafts a job for DRMAA, whose defaults are not qsub's. Each layer is a file of options, the weakest
// first; all beat the request files and the script. With -b n, a relative path to the script starts at folder.
func Compose(words []string, folder string, layers ...*script.File) (*submission.Job, error) {
	s := stack{command: options.Qsub, ineffective: []string{"-help", "-sync", "-t", "-verify"}}
	if os.Getenv(allowFolderVariable) == "" {
		s.ineffective = append(s.ineffective, "-cwd")
	}
	for _, layer := range layers {
		p := parser{command: s.command}
		if err := p.lines(layer.Lines()); err != nil {
			return nil, err
		}
		s.given = append(s.given, p.source)
	}
	var file *script.File
	r, err := withLibraryDefaults(s.load())
	if err == nil && !r.Binary {
		path := words[0]
		if !filepath.IsAbs(path) {
			path = filepath.Join(folder, path)
		}
		if file, err = readScript(path, false); err == nil {
			r, err = withLibraryDefaults(s.withScript(file, r.Prefix))
		}
	}
	if err != nil {
		return nil, err
	}
	err = r.complete(words, file)
	return r.job(), err
}

// withLibraryDefaults takes -b y -shell n -w e where no option says otherwise.
func withLibraryDefaults(r *request, err error) (*request, error) {
	if err != nil {
		return nil, err
	}
	r.Binary = r.Binary || !r.applied.has("-b")
	r.NoShell = r.NoShell || !r.applied.has("-shell")
	if !r.applied.has("-w") {
		r.Check = pb.Check_CHECK_REFUSE
	}
	if r.OnlyChecks() {
		return nil, errors.New("-w v and -w p submit nothing: use them with qsub")
	}
	return r, nil
}
