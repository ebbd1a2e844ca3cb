// Package memory measures and spells amounts of memory.
package memory

import (
	"fmt"
	"os"
	"path"
	"runtime"
	"runtime/metrics"
	"strconv"
	"strings"
)

// Size is a number of bytes.
type Size int64

func (s Size) String() string {
	units := []string{"bytes", "KiB", "MiB", "GiB", "TiB"}
	value := float64(s)
	for ; value >= 1024 && len(units) > 1; units = units[1:] {
		value /= 1024
	}
	return strings.TrimSuffix(fmt.Sprintf("%.1f", value), ".0") + " " + units[0]
}

// Parse reads a size such as 512MiB, 2G or 1.5GB. Every unit is a power of 1,024.
func Parse(text string) (Size, error) {
	number := strings.TrimRight(strings.ToUpper(text), "KMGTIB ")
	unit := strings.TrimSuffix(strings.TrimSuffix(strings.TrimSpace(strings.ToUpper(text)[len(number):]), "B"), "I")
	value, err := strconv.ParseFloat(number, 64)
	if unit != "" {
		value *= float64(int64(1) << (10 * (strings.Index("KMGT", unit) + 1)))
	}
	if err != nil || len(unit) > 1 || unit == "I" || unit == "B" || !(value >= 1 && value < 1<<62) {
		return 0, fmt.Errorf("%q is not a size; write, say, 512MiB or 4GiB", text)
	}
	return Size(value), nil
}

// Available returns the memory that the process may use: the least of the machine's memory, its
// control group's limit and its own. Where the system does not say, as outside Linux, it is 8 GiB.
func Available() int64 {
	least := numberAfter("/proc/meminfo", "MemTotal:") << 10
	if least == 0 {
		return 8 << 30
	}
	limits := []int64{
		roomUnder("Max address space", "VmSize:"), roomUnder("Max data size", "VmData:"),
		numberAfter("/sys/fs/cgroup/memory/memory.limit_in_bytes", ""),
	}
	for group := "/" + wordAfter("/proc/self/cgroup", "0::/"); ; group = path.Dir(group) {
		limits = append(limits, numberAfter(path.Join("/sys/fs/cgroup", group, "memory.max"), ""))
		if group == "/" {
			break
		}
	}
	for _, limit := range limits {
		if limit > 0 {
			least = min(least, limit)
		}
	}
	return least
}

// roomUnder returns what can be used under one of the process's own limits, or 0 if it is not set.
// Those count addresses, which a growing slice leaves behind and the runtime never gives back.
func roomUnder(limit, usage string) int64 {
	const addressesForEachByte = 3
	most := numberAfter("/proc/self/limits", limit)
	if most == 0 {
		return 0
	}
	return max(1, (most-numberAfter("/proc/self/status", usage)<<10)/addressesForEachByte)
}

// HeapExceeds reports whether the heap is past a limit even when its garbage is collected.
// It collects only once the heap is a tenth past, so that it does not do so over and over.
func HeapExceeds(limit int64) bool {
	heap := func() int64 {
		sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
		metrics.Read(sample)
		return int64(sample[0].Value.Uint64())
	}
	if heap() <= limit+limit/10 {
		return false
	}
	runtime.GC()
	return heap() > limit
}

// wordAfter returns the word that follows a label on its line of a file, or "".
func wordAfter(file, label string) string {
	content, _ := os.ReadFile(file)
	_, rest, _ := strings.Cut(string(content), label)
	line, _, _ := strings.Cut(rest, "\n")
	return append(strings.Fields(line), "")[0]
}

// numberAfter is wordAfter for a number, and gives 0 for "unlimited" and the like.
func numberAfter(file, label string) int64 {
	number, _ := strconv.ParseInt(wordAfter(file, label), 10, 64)
	return number
}
