package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"gridiron/execd/gpu"
)

func checkGPUs(_ context.Context, f *facts) []Finding {
	if !f.runsJobs() || f.node.GPUs == nil {
		return nil
	}
	return judgeGPUs(f.node.GPUs)
}

func judgeGPUs(inventory *gpu.Inventory) (findings []Finding) {
	var models []string
	counts := map[string]int{}
	for _, g := range inventory.GPUs {
		if g.Fault != "" {
			findings = append(findings, Failure.with("reset or replace it; if it is gone for good, remove gpus.json from the state folder and restart the exec daemon",
				"GPU %d (%s) is lost, and no job gets it: %s", g.Number, g.ID, g.Fault))
			continue
		}
		model := cmp.Or(g.Model, string(inventory.Vendor))
		if counts[model] == 0 {
			models = append(models, model)
		}
		counts[model]++
	}
	if inventory.Problem != "" {
		findings = append(findings, Failure.with("see what nvidia-smi and dmesg say", "some may be missing: %s", inventory.Problem))
	}
	for i, model := range models {
		models[i] = fmt.Sprint(counts[model], " ", model)
	}
	if models != nil {
		findings = append(findings, ok("ready for jobs: %s", strings.Join(models, ", ")))
	}
	return findings
}

func checkDeviceFilter(f *facts) Finding {
	var gpus []gpu.GPU
	if f.node.GPUs != nil {
		gpus = f.node.GPUs.GPUs
	}
	return judgeDeviceFilter(f.node.NoDeviceFilter, gpus)
}

func judgeDeviceFilter(whyNone string, gpus []gpu.GPU) Finding {
	unknown := slices.IndexFunc(gpus, func(g gpu.GPU) bool { return len(g.Devices) == 0 })
	switch {
	case whyNone != "" && len(gpus) == 0:
		return ok("the device filter is not in force (%s), and no GPU was found that would need it", whyNone)
	case whyNone != "":
		return Warning.with("run the exec daemon as root, on a host with cgroups", "the device filter is not in force, so a job can open the GPUs of others: %s", whyNone)
	case len(gpus) == 0:
		return ok("the kernel keeps a job from opening the device files of others' ids; no GPU was found")
	case unknown >= 0:
		return Warning.with("have the driver make its files in /dev, and restart the exec daemon",
			"the device filter is not in force for GPU %d, whose device file was not found", gpus[unknown].Number)
	}
	return ok("the kernel keeps a job from opening the devices of others")
}
