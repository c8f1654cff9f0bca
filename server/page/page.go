// Package page is the read-only status page. The leader renders it, and every server passes it on to browsers.
//
// The page draws no conclusions. Totals and lists come from package query, and a job's page is the answer of `gridiron why`,
// given only the facts that package public lets through. One small script keeps the page fresh, and it works without that.
package page

import (
	"bytes"
	"cmp"
	"context"
	"embed"
	"html/template"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"gridiron/proto/pb"
	"gridiron/proto/trust"
	"gridiron/server/ledger"
	"gridiron/server/public"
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

// A browser asks again after so many seconds: as a rule, and while the server cannot answer.
const refreshSeconds, retrySeconds = 30, 3

// Sources are where the page gets what it shows.
type Sources struct {
	Survey   query.Survey
	Snapshot func() (*summary.Snapshot, error)
	Ledger   *ledger.Ledger
	Timeline *Timeline
	Explain  Explainer
}

// Pages renders the pages, on the server that leads.
type Pages struct {
	Sources
	starts func() (*query.Starts, error)
	// busy lets only one request at a time reach the core, so that all browsers together count as one caller.
	busy sync.Mutex
}

func New(from Sources) *Pages {
	return &Pages{Sources: from, starts: summary.Cached(from.Survey.Starts)}
}

// visit is one request for a page.
type visit struct {
	*Pages
	ctx     context.Context
	cluster *public.Cluster
	form    url.Values
}

// view is what a template is given.
type view struct {
	template string
	status   int
	// location, if it is set, is where the browser is sent.
	location string

	Title, Cluster string
	// Section is the link in the header that the page belongs to.
	Section string
	// Notice stands above the page.
	Notice string
	Now    time.Time
	Body   any
}

func (v view) RefreshSeconds() int {
	if v.status == http.StatusServiceUnavailable {
		return retrySeconds
	}
	return refreshSeconds
}

func (view) RetrySeconds() int { return retrySeconds }

func missing(what, why string) view {
	return view{template: "missing.html", status: http.StatusNotFound, Title: "No such " + what, Body: why}
}

// Render makes a page for a visitor. It fails only if the server cannot answer.
func (p *Pages) Render(ctx context.Context, request *pb.PageRequest, visitor trust.Caller) (*pb.PageResponse, error) {
	v, err := p.build(ctx, request, visitor)
	if err != nil {
		return nil, err
	}
	return v.render()
}

func (p *Pages) build(ctx context.Context, request *pb.PageRequest, visitor trust.Caller) (view, error) {
	p.busy.Lock()
	defer p.busy.Unlock()
	if err := ctx.Err(); err != nil {
		return view{}, err
	}
	cluster, err := public.Open(p.Survey, p.Ledger, visitor)
	if err != nil {
		return view{}, err
	}
	form, _ := url.ParseQuery(string(request.Query)) // a field that is malformed counts as absent
	v, err := visit{p, ctx, cluster, form}.route(string(request.Path))
	v.Cluster = cluster.Name
	return v, err
}

func (v visit) route(path string) (view, error) {
	switch section, name, _ := strings.Cut(strings.Trim(path, "/"), "/"); {
	case section == "":
		return v.overview()
	case section == "find":
		return v.find(), nil
	case section == "jobs" && name == "":
		return v.jobs()
	case section == "jobs":
		return v.job(name)
	case section == "hosts" && name == "":
		return v.hosts()
	case section == "hosts":
		return v.host(name)
	}
	return missing("page", "Try the overview, or the search box."), nil
}

func (v view) render() (*pb.PageResponse, error) {
	if v.location != "" {
		return &pb.PageResponse{Status: http.StatusSeeOther, Location: v.location}, nil
	}
	var html bytes.Buffer
	v.Now = cmp.Or(v.Now, time.Now())
	err := templates.ExecuteTemplate(&html, v.template, v)
	return &pb.PageResponse{Status: uint32(max(v.status, http.StatusOK)), Html: html.Bytes()}, err
}

// Handler serves browsers on the server of that host. Fetch gets a page from the leader.
func Handler(host string, fetch func(*http.Request, *pb.PageRequest) (*pb.PageResponse, error)) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /assets/{file}", http.FileServerFS(assets))
	mux.HandleFunc("GET /", func(w http.ResponseWriter, r *http.Request) {
		page, err := fetch(r, &pb.PageRequest{Path: []byte(r.URL.Path), Query: []byte(r.URL.RawQuery)})
		if err != nil {
			page, _ = outage(host, err).render() // the status says it all, should the template fail
		}
		if page.Location != "" {
			w.Header().Set("Location", page.Location)
		}
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.Header().Set("Cache-Control", "no-store")
		w.WriteHeader(int(page.Status))
		_, _ = w.Write(page.Html) // this fails only if the browser has gone
	})
	return mux
}

func outage(host string, cause error) view {
	notice := "The cluster cannot answer just now: " + public.Cause(cause) + ". The page keeps trying."
	return view{template: "outage.html", status: http.StatusServiceUnavailable, Title: "No answer", Cluster: host, Notice: notice}
}
