package submit

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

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
	defaults, err := readDefaults(options.Qsub)
	if err != nil {
		return nil, err
	}
	given := make([]source, len(layers))
	for i, layer := range layers {
		if given[i], err = readOptions(options.Qsub, layer); err != nil {
			return nil, err
		}
	}
	request, err := libraryRequest(slices.Concat(defaults, given))
	if err != nil {
		return nil, err
	}
	var file *script.File
	if !request.Binary {
		path := words[0]
		if !filepath.IsAbs(path) {
			path = filepath.Join(folder, path)
		}
		if file, err = readScript(path); err != nil {
			return nil, err
		}
		directives, err := readDirectives(options.Qsub, file, request.Prefix)
		if err != nil {
			return nil, err
		}
		if request, err = libraryRequest(slices.Concat(defaults, []source{directives}, given)); err != nil {
			return nil, err
		}
	}
	err = request.complete(words, file)
	return request.job(), err
}

func libraryRequest(sources []source) (*request, error) {
	ineffective := []string{"-help", "-sync", "-t", "-verify"}
	if os.Getenv(allowFolderVariable) == "" {
		ineffective = append(ineffective, "-cwd")
	}
	for i, source := range sources {
		sources[i] = source.without("under DRMAA", ineffective...)
	}
	r, err := newRequest(options.Qsub, sources...)
	if err != nil {
		return nil, err
	}
	r.Binary = r.Binary || !r.applied.Has("-b")
	r.NoShell = r.NoShell || !r.applied.Has("-shell")
	if !r.applied.Has("-w") {
		r.Check = pb.Check_CHECK_REFUSE
	}
	if r.OnlyChecks() {
		return nil, errors.New("-w v and -w p submit nothing: use them with qsub")
	}
	return r, nil
}
