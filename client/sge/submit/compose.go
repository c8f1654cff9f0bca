package submit

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

	"gridiron/client/script"
	"gridiron/client/sge/options"
	"gridiron/client/submission"
	"gridiron/proto/pb"
)

// allowFolderVariable lets -cwd count, as in Grid Engine's DRMAA library.
const allowFolderVariable = "SGE_DRMAA_ALLOW_CWD"

// Compose drafts a job for DRMAA, whose defaults are not qsub's. Each layer is a file of options, the weakest
// first; all beat the request files and the script. With -b n, a relative path to the script starts at folder.
func Compose(words []string, folder string, layers ...*script.File) (*submission.Draft, error) {
	defaults, err := options.Defaults(options.Qsub)
	if err != nil {
		return nil, err
	}
	given := make([]options.Source, len(layers))
	for i, layer := range layers {
		if given[i], err = options.Read(options.Qsub, layer); err != nil {
			return nil, err
		}
	}
	request, err := libraryRequest(slices.Concat(defaults, given))
	if err != nil {
		return nil, err
	}
	var content []byte
	if !request.Binary {
		path := words[0]
		if !filepath.IsAbs(path) {
			path = filepath.Join(folder, path)
		}
		file, err := readScript([]string{path})
		if err != nil {
			return nil, err
		}
		directives, err := options.Directives(options.Qsub, file, request.Prefix)
		if err != nil {
			return nil, err
		}
		if request, err = libraryRequest(slices.Concat(defaults, []options.Source{directives}, given)); err != nil {
			return nil, err
		}
		content = file.Content
	}
	j := &job{Request: request}
	if err := j.complete(options.Qsub, words, content); err != nil {
		return nil, err
	}
	return j.draft(), nil
}

func libraryRequest(sources []options.Source) (*options.Request, error) {
	ineffective := []string{"-help", "-sync", "-t", "-verify"}
	if os.Getenv(allowFolderVariable) == "" {
		ineffective = append(ineffective, "-cwd")
	}
	for i, source := range sources {
		sources[i] = source.Without(ineffective, "under DRMAA")
	}
	request := options.New(options.Qsub)
	if err := request.Apply(sources...); err != nil {
		return nil, err
	}
	all := slices.Concat(sources...)
	request.Binary = request.Binary || !all.Has("-b")
	request.NoShell = request.NoShell || !all.Has("-shell")
	if !all.Has("-w") {
		request.Check = pb.Check_CHECK_REFUSE
	}
	if onlyChecks(request.Check) {
		return nil, errors.New("-w v and -w p submit nothing: use them with qsub")
	}
	return request, nil
}
