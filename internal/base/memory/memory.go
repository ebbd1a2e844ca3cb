// Package memory spells amounts of memory, and asks the system and the runtime how much there is. It changes no setting of theirs.
package memory

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/KimMachineGun/automemlimit/memlimit"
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

// Parse reads a size such as 512MiB, 2G or 1.5GB. Every unit is a power of 1,024, which is why
// humanize.ParseBytes will not do; it also reads 1,5G as 15G.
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

// Available returns the memory that the process may use: the least of the machine's memory, the limits
// of its control group and of those around that, and its own. A machine that does not say has 8 GiB.
func Available() int64 {
	machine, _ := memlimit.FromSystem() // Each gives 0 where there is no limit to be found.
	group, _ := memlimit.FromCgroup()
	least := cmp.Or(int64(machine), 8<<30)
	for _, limit := range []int64{int64(group), roomUnder("Max address space", "VmSize:"), roomUnder("Max data size", "VmData:")} {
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

// numberAfter returns the number that follows a label on its line of a file, or 0 for "unlimited" and the like.
func numberAfter(file, label string) int64 {
	content, _ := os.ReadFile(file)
	_, rest, _ := strings.Cut(string(content), label)
	line, _, _ := strings.Cut(rest, "\n")
	number, _ := strconv.ParseInt(append(strings.Fields(line), "")[0], 10, 64)
	return number
}
