// Package page is the read-only status page. It is HTML and one style sheet, with no script.
package page

import (
	"bytes"
	"cmp"
	"embed"
	"html/template"
	"iter"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"gridiron/policy/id"
	"gridiron/proto/pb"
	"gridiron/server/auth"
	"gridiron/server/query"
	"gridiron/server/summary"
)

var (
	//go:embed assets
	assets embed.FS
	//go:embed templates
	sources   embed.FS
	templates = template.Must(template.New("").Funcs(functions).ParseFS(sources, "templates/*.html"))
)

// Sources are where the page gets what it shows.
type Sources struct {
	// Head is the server's host.
	Head       string
	Survey     query.Survey
	Snapshot   func() (*summary.Snapshot, error)
	Accounting func(*pb.AccountingRequest) iter.Seq2[*pb.AccountingRecord, error]
	Timeline   *Timeline
	// Viewer says whose jobs a request may be shown.
	Viewer func(*http.Request) (auth.Viewer, error)
}

type pages struct {
	Sources
	starts func() (map[id.Job]time.Time, error)
	// busy lets only one request at a time reach the core, so that all browsers together count as one caller.
	busy sync.Mutex
}

// view is what a template is given.
type view struct {
	template    string
	status      int
	Title, Head string
	Now         time.Time
	Body        any
}

// New returns the handler of all pages.
func New(from Sources) http.Handler {
	s := &pages{Sources: from, starts: summary.Cached(from.Survey.Starts)}
	mux := http.NewServeMux()
	mux.Handle("GET /{$}", s.render(s.overview))
	mux.Handle("GET /jobs", s.render(s.jobs))
	mux.Handle("GET /jobs/{number}", s.render(s.job))
	mux.Handle("GET /assets/{file}", http.FileServerFS(assets))
	mux.HandleFunc("GET /find", func(w http.ResponseWriter, r *http.Request) {
		// The job may be written as either dialect's qsub prints it: 12, 12.3, 12.head or 12[3].head.
		word := strings.TrimSpace(r.FormValue("job"))
		digits := word[:len(word)-len(strings.TrimLeft(word, "0123456789"))]
		http.Redirect(w, r, strings.TrimSuffix("/jobs/"+digits, "/"), http.StatusSeeOther) //nolint:gosec // only digits are the caller's
	})
	return mux
}

func (s *pages) render(build func(*http.Request, auth.Viewer) (view, error)) http.HandlerFunc {
	alone := func(r *http.Request) (view, error) {
		s.busy.Lock()
		defer s.busy.Unlock()
		if err := r.Context().Err(); err != nil {
			return view{}, err
		}
		viewer, err := s.Viewer(r)
		if err != nil {
			return view{}, err
		}
		return build(r, viewer)
	}
	return func(w http.ResponseWriter, r *http.Request) {
		v, err := alone(r)
		var html bytes.Buffer
		v.Head, v.Now = s.Head, cmp.Or(v.Now, time.Now())
		if err == nil {
			err = templates.ExecuteTemplate(&html, v.template, v)
		}
		if err != nil {
			http.Error(w, "The server cannot answer just now: "+err.Error(), http.StatusServiceUnavailable)
			return
		}
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.Header().Set("Cache-Control", "no-store")
		w.WriteHeader(max(v.status, http.StatusOK))
		_, _ = html.WriteTo(w) // this fails only if the browser has gone
	}
}

// jobsEachPage is how many the list of all jobs shows at once.
const jobsEachPage = 100

type listing struct {
	Jobs []summary.Job
	// Next is where the next page begins, or 0.
	Next id.Job
}

func (s *pages) jobs(r *http.Request, viewer auth.Viewer) (view, error) {
	from, _ := strconv.ParseUint(r.FormValue("from"), 10, 63) // anything else is the beginning
	jobs, err := s.Survey.Jobs(viewer, id.Job(from), jobsEachPage+1)
	if err != nil {
		return view{}, err
	}
	list := listing{Jobs: jobs}
	if len(jobs) > jobsEachPage {
		list = listing{jobs[:jobsEachPage], jobs[jobsEachPage].ID}
	}
	for i := range list.Jobs {
		s.addStartEstimate(&list.Jobs[i])
	}
	return view{template: "jobs.html", Title: "Jobs", Body: list}, nil
}

// recordsRead is how many of a job's last records in the accounting its page looks at.
const recordsRead = 200

func (s *pages) job(r *http.Request, viewer auth.Viewer) (view, error) {
	missing := view{template: "missing.html", status: http.StatusNotFound, Title: "No such job"}
	number, _ := strconv.ParseUint(r.PathValue("number"), 10, 63)
	if number == 0 {
		return missing, nil
	}
	detail, err := s.Survey.Job(id.Job(number), s.Accounting(&pb.AccountingRequest{Job: number, Unstarted: true, Newest: recordsRead}))
	if detail == nil || !viewer.Sees(detail.Owner) {
		return missing, err
	}
	s.addStartEstimate(&detail.Job)
	return view{template: "job.html", Title: "Job " + strconv.FormatUint(number, 10), Body: detail}, nil
}

// addStartEstimate adds when a job's next task will start, if the scheduler can tell.
func (s *pages) addStartEstimate(job *summary.Job) {
	if job.Waiting == 0 || !job.Start.IsZero() {
		return
	}
	if starts, err := s.starts(); err == nil {
		job.Start = starts[job.ID]
	}
}
