package jsonview

import (
	"slices"
	"time"

	"gridiron/client/render"
	"gridiron/proto/pb"
)

type Report struct {
	Since   time.Time   `json:"since"`
	Until   time.Time   `json:"until"`
	OwnOnly bool        `json:"own_jobs_only"`
	Rows    []ReportRow `json:"rows"`
	Total   ReportRow   `json:"total"`
}

// ReportRow has the keys that the report is by. A ratio is nil if there is nothing to divide by.
type ReportRow struct {
	User    *string `json:"user,omitzero"`
	Project *string `json:"project,omitzero"`
	Queue   *string `json:"queue,omitzero"`
	Host    *string `json:"host,omitzero"`

	Runs    uint64 `json:"runs"`
	Failed  uint64 `json:"failed"`
	Running uint64 `json:"running"`

	SlotSeconds     float64  `json:"slot_seconds"`
	SlotUtilization *float64 `json:"slot_utilization,omitzero"`
	CPUSeconds      float64  `json:"cpu_seconds"`
	GPUSeconds      float64  `json:"gpu_seconds"`
	GPUUtilization  *float64 `json:"gpu_utilization,omitzero"`

	Starts             uint64   `json:"starts"`
	MeanWaitSeconds    *float64 `json:"mean_wait_seconds,omitzero"`
	LongestWaitSeconds *float64 `json:"longest_wait_seconds,omitzero"`

	CPUEfficiency    *float64 `json:"cpu_efficiency,omitzero"`
	MemoryEfficiency *float64 `json:"memory_efficiency,omitzero"`
	TimeEfficiency   *float64 `json:"time_efficiency,omitzero"`
	GPUEfficiency    *float64 `json:"gpu_efficiency,omitzero"`

	MemoryAskedByteSeconds float64 `json:"memory_asked_byte_seconds"`
	TimeAskedSlotSeconds   float64 `json:"time_asked_slot_seconds"`

	Preempted uint64 `json:"preempted"`
}

func ReportOf(r *pb.ReportResponse, by []pb.ReportRequest_Key) Report {
	period := r.Until.AsTime().Sub(r.Since.AsTime()).Seconds()
	return Report{
		Since: timeOf(r.Since), Until: timeOf(r.Until), OwnOnly: r.Own, Total: reportRowOf(r.Total, nil, period),
		Rows: render.Map(r.Rows, func(row *pb.ReportRow) ReportRow { return reportRowOf(row, by, period) }),
	}
}

func reportRowOf(r *pb.ReportRow, by []pb.ReportRequest_Key, period float64) ReportRow {
	key := func(key pb.ReportRequest_Key, text string) *string { return render.If(slices.Contains(by, key), &text) }
	ratio := func(part, whole float64) *float64 { return render.If(whole > 0, new(part/whole)) }
	efficiency := func(e *pb.Efficiency) *float64 { return ratio(e.GetUsed(), e.GetAsked()) }
	return ReportRow{
		User: key(pb.ReportRequest_KEY_USER, r.User), Project: key(pb.ReportRequest_KEY_PROJECT, r.Project),
		Queue: key(pb.ReportRequest_KEY_QUEUE, r.Queue), Host: key(pb.ReportRequest_KEY_HOST, r.Host),
		Runs: r.Runs, Failed: r.Failed, Preempted: r.Preempted, Running: r.Running,
		SlotSeconds: r.SlotSeconds, SlotUtilization: ratio(r.SlotSeconds, float64(r.Slots)*period), CPUSeconds: r.CpuSeconds,
		GPUSeconds: r.GpuSeconds, GPUUtilization: ratio(r.GpuSeconds, float64(r.Gpus)*period),
		Starts: r.Starts, MeanWaitSeconds: ratio(r.WaitSeconds, float64(r.Starts)), LongestWaitSeconds: render.If(r.Starts > 0, &r.LongestWaitSeconds),
		CPUEfficiency: ratio(r.CpuSeconds, r.SlotSeconds), MemoryEfficiency: efficiency(r.Memory), TimeEfficiency: efficiency(r.Time), GPUEfficiency: efficiency(r.Gpu),
		MemoryAskedByteSeconds: r.Memory.GetAsked(), TimeAskedSlotSeconds: r.Time.GetAsked(),
	}
}
