package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"gridiron/proto/pb"
)

// Standing is a server's own condition.
type Standing struct {
	Leads, Unwritable bool
	// Servers are known to the leader alone.
	Servers []*pb.ServerStatus
}

// Standings is a collector.
type Standings func() Standing

var (
	leads      = prometheus.NewDesc("gridiron_leader", "1 on the server that leads. Only that one tells of jobs and hosts.", nil, nil)
	unwritable = prometheus.NewDesc("gridiron_store_unwritable", "1 while this server cannot write its store.", nil, nil)
	serverUp   = prometheus.NewDesc("gridiron_server_up", "From the leader: 1 for each server that it hears from, itself included, and 0 for the others.", []string{"server"}, nil)
)

// Describe is for the registry.
func (Standings) Describe(to chan<- *prometheus.Desc) {
	to <- leads
	to <- unwritable
	to <- serverUp
}

// Collect is for the registry.
func (take Standings) Collect(to chan<- prometheus.Metric) {
	flag := func(desc *prometheus.Desc, holds bool, labels ...string) {
		value := 0.0
		if holds {
			value = 1
		}
		to <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	standing := take()
	flag(leads, standing.Leads)
	flag(unwritable, standing.Unwritable)
	for _, server := range standing.Servers {
		flag(serverUp, server.Up, server.Host)
	}
}
