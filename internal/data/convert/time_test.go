package convert

import (
	"math/rand/v2"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/streamsql/streamsql/internal/data/types"
)

var timeTests = []struct{ format, zone, text, want string }{
	{"", "UTC", "2026-01-02", "2026-01-02T00:00:00Z"},
	{"", "UTC", " 2026/1/2 3:04 ", "2026-01-02T03:04:00Z"},
	{"", "UTC", "2026-01-02t03:04:05,25z", "2026-01-02T03:04:05.250Z"},
	{"", "UTC", "2026-01-02 03:04:05.123456789 UTC", "2026-01-02T03:04:05.123456Z"},
	{"", "UTC", "2026-01-02 03:04:05 -0130", "2026-01-02T04:34:05Z"},
	{"", "UTC", "2026-01-02 03:04:05 pm", "2026-01-02T15:04:05Z"},
	{"", "UTC", "2026-01-02T03:04+02", "2026-01-02T01:04:00Z"},
	{"", "UTC", "2016-12-31 23:59:60", "2017-01-01T00:00:00Z"},
	{"", "UTC", "2016-12-31 24:00:00", "2017-01-01T00:00:00Z"},
	{"", "UTC", "01:08:33 PM 10/6/92.2332", "1992-10-06T13:08:33.233200Z"},
	{"", "UTC", "12:00:00 AM 1/2/68", "2068-01-02T00:00:00Z"},
	{"", "UTC", "13:00:00 PM 1/2/68", "!cannot read"},
	{"", "UTC", "2026-02-29", "!no such date"},
	{"", "UTC", "2026-01-02 24:00:01", "!no such date"},
	{"", "UTC", "2026-01-02-10", "!cannot read"},
	{"", "UTC", "2026-01-02 03:04:05 CET", "!cannot read"},
	{"", "UTC", "0001-01-01 00:00+01:00", "!out of range"},
	{"", "UTC", "03/04/2026", "!'dd/MM/yyyy[ HH:mm][:ss]' or 'MM/dd/yyyy[ HH:mm][:ss]' as the source's time_format"},
	{"", "UTC", "1700000000", "!'epoch_ns' as the source's time_format"},
	{"", "+02:00", "2026-01-02 03:04", "2026-01-02T01:04:00Z"},
	{"", "Europe/Paris", "2026-07-01 12:00:00", "2026-07-01T10:00:00Z"},
	{"", "Europe/Paris", "2026-07-01 12:00:00Z", "2026-07-01T12:00:00Z"},
	{"", "America/New_York", "2018-03-11 02:30", "2018-03-11T07:30:00Z"},
	{"", "America/New_York", "2018-11-04 01:30", "2018-11-04T06:30:00Z"},
	{"epoch_s", "Europe/Paris", "1700000000.25", "2023-11-14T22:13:20.250Z"},
	{"epoch_s", "UTC", "1.7e9", "2023-11-14T22:13:20Z"},
	{"epoch_s", "UTC", "1700000000000", "!epoch_ms"},
	{"epoch_ms", "UTC", "-1", "1969-12-31T23:59:59.999Z"},
	{"epoch_us", "UTC", "1", "1970-01-01T00:00:00.000001Z"},
	{"epoch_us", "UTC", "soon", "!format 'epoch_us'"},
	{"dd/MMM/yyyy:HH:mm:ss Z", "UTC", "01/Feb/2026:11:00:05 +0100", "2026-02-01T10:00:05Z"},
	{"yyyyMMddHHmmssSSS", "UTC", "20260102030405678", "2026-01-02T03:04:05.678Z"},
	{"MMM d HH:mm:ss", "UTC", "Oct  6 01:02:03", "1970-10-06T01:02:03Z"},
	{"EEEE, MMMM d, yy h 'o''clock' a", "UTC", "Friday, JANUARY 2, 26 12 o'clock am", "2026-01-02T00:00:00Z"},
	{"yyyy-MM-dd[ HH:mm][XXX]", "UTC", "2026-01-02+01:00", "2026-01-01T23:00:00Z"},
	{"epoch_ns", "UTC", "1700000000123456789", "2023-11-14T22:13:20.123456Z"},
	{"yyyy-MM-dd Hmmss", "UTC", "2026-01-01 10203", "2026-01-01T01:02:03Z"},
	{"yyyy-MM-dd Hmmss", "UTC", "2026-01-01 110203", "2026-01-01T11:02:03Z"},
	{"dMMyyyy", "UTC", "1022026", "2026-02-01T00:00:00Z"},
	{"yyyy-MM-dd HHmmss", "UTC", "2026-01-01 10203", "!format"},
	{"EEE dd/MM/yyyy", "UTC", "Thu 03/04/2026", "!3 April 2026 is a Friday"},
	{"EEE HH:mm", "UTC", "Mon 10:00", "1970-01-01T10:00:00Z"},
	{"yyyy-MM-dd DDD", "UTC", "2026-02-01 033", "!no such date"},
	{"", "UTC", "2-Jan-2026", "2026-01-02T00:00:00Z"},
	{"", "UTC", "January 2, 2026 3:04 PM", "2026-01-02T15:04:00Z"},
	{"", "UTC", "Fri, 02 Jan 2026 03:04:05 GMT", "2026-01-02T03:04:05Z"},
	{"", "UTC", "Sat, 02 Jan 2026", "!is a Friday"},
	{"", "UTC", "13-Feb-26", "2026-02-13T00:00:00Z"},
	{"", "UTC", "2 Jan 26", "!cannot read"},
	{"yyyy-DDD", "UTC", "2024-366", "2024-12-31T00:00:00Z"},
	{"yyyy-DDD", "UTC", "2026-366", "!cannot read"},
	{"dd/MM/yyyy", "UTC", "01/02/26", "!format 'dd/MM/yyyy'"},
	{"dd/MM/yyyy", "UTC", "01/13/2026", "!no such date"},
	{"YYYY-MM-dd", "UTC", "", "!unknown part YYYY"},
	{"yyyy-MM-DD", "UTC", "", "!day of the month is dd"},
	{"yyyy-mm-dd", "UTC", "", "!month is MM"},
	{"yyyy-MM-dd HH:MM", "UTC", "", "!twice"},
	{"hh:mm", "UTC", "", "!24-hour"},
	{"%Y-%m-%d", "UTC", "", "!% codes"},
	{"HH 'h", "UTC", "", "!not closed"},
	{"HH[:mm", "UTC", "", "!brackets"},
	{"epoch_ps", "UTC", "", "!'epoch_us'"},
	{"", "", "", "!unknown time zone"},
	{"", "Local", "", "!unknown time zone"},
	{"", "localtime", "", "!unknown time zone"},
	{"", "Mars/Olympus", "", "!unknown time zone"},
	{"", "+25:00", "", "!unknown time zone"},
}

func parseTime(format, zoneName, text string) (int64, error) {
	zone, err := Zone(zoneName)
	if err != nil {
		return 0, err
	}
	parser, err := NewTimeParser(format, zone)
	if err != nil {
		return 0, err
	}
	return parser.Parse(text)
}

func TestTimeParser(t *testing.T) {
	for _, test := range timeTests {
		micros, err := parseTime(test.format, test.zone, test.text)
		if got := AppendTimestamp(nil, micros); !matches(got, err, test.want) {
			t.Errorf("%v: got %s, %v", test, got, err)
		}
	}
}

// What a parser read before never changes what it reads next.
func FuzzTimeParser(f *testing.F) {
	for _, test := range timeTests {
		f.Add(test.format, test.text, "")
	}
	for _, ending := range []string{":59", ":60", ":01 PM", ":01.", ":01.5+01", ":01+1x", ":01Z ", ":01 Z"} {
		f.Add("", "2026-01-02 03:04:05 PM", ending)
		f.Add("", "2026-01-02 03:04:05+02", ending)
		f.Add("", "2026-01-02 24:00:00", ending)
	}
	paris, _ := Zone("Europe/Paris")
	f.Fuzz(func(t *testing.T, format, first, ending string) {
		used, err := NewTimeParser(format, paris)
		if err != nil {
			return
		}
		fresh := *used
		_, _ = used.Parse(first)
		second := first[:min(len(first), 16)] + ending
		want, wantErr := fresh.Parse(second)
		if got, err := used.Parse(second); got != want || (err == nil) != (wantErr == nil) || !IsTimestamp(got) {
			t.Errorf("after %q, %q = %d, %v; want %d, %v", first, second, got, err, want, wantErr)
		}
	})
}

func TestTimesAgreeWithPackageTime(t *testing.T) {
	const javaLayout = "EEE EEEE d dd DDD M MM MMM MMMM yy yyyy HH h hh:mm:ss.SSSSSS a Z XXX"
	const goLayout = "Mon Monday 2 02 002 1 01 Jan January 06 2006 15 3 03:04:05.000000 PM -0700 Z07:00"
	pattern, err := NewPattern(javaLayout)
	if err != nil {
		t.Fatal(err)
	}
	random := rand.New(rand.NewPCG(4, 4))
	var formatter TimeFormatter
	var parser TimeParser
	micros := int64(types.MinTimestamp)
	for range 50_000 {
		moment, layout := time.UnixMicro(micros).UTC(), "2006-01-02T15:04:05.000000Z"
		switch {
		case micros%Second == 0:
			layout = time.RFC3339
		case micros%Millisecond == 0:
			layout = "2006-01-02T15:04:05.000Z"
		}
		want := moment.Format(layout)
		if plain, cached := AppendTimestamp(nil, micros), formatter.Append(nil, micros); string(plain) != want || string(cached) != want {
			t.Fatalf("%s prints as %s and %s", want, plain, cached)
		}
		if got, err := parser.Parse(want); err != nil || got != micros {
			t.Fatalf("%s reads as %d, %v", want, got, err)
		}
		if got := pattern.Append(nil, micros); string(got) != moment.Format(goLayout) {
			t.Fatalf("%s prints as %s", want, got)
		}
		if random.IntN(2) == 0 {
			micros = types.MinTimestamp + random.Int64N(types.MaxTimestamp-types.MinTimestamp)
		}
		micros = min(micros+random.Int64N(2*Second), types.MaxTimestamp)
		micros -= SinceMultiple(micros, []int64{1, Millisecond, Second}[random.IntN(3)])
	}
}

func TestWallClockAgreesWithPackageTime(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 5))
	for _, name := range []string{"Europe/Paris", "Australia/Lord_Howe", "America/Ciudad_Juarez", "Pacific/Apia", "-03:30"} {
		zone, err := Zone(name)
		if err != nil {
			t.Fatal(err)
		}
		clock := NewWallClock(zone)
		for instant := Midnight(2045, 1, 1); instant > Midnight(2005, 1, 1); instant -= random.Int64N(Day) {
			_, offset := time.UnixMicro(instant).In(zone).Zone()
			shown := clock.Shows(instant)
			if shown != instant+int64(offset)*Second {
				t.Fatalf("%s shows %s at %s", name, AppendTimestamp(nil, shown), AppendTimestamp(nil, instant))
			}
			if back := clock.Instant(shown); back < instant || clock.Shows(back) != shown {
				t.Fatalf("%s in %s is %s", AppendTimestamp(nil, shown), name, AppendTimestamp(nil, back))
			}
		}
	}
}

func BenchmarkNeighbouringTimes(b *testing.B) {
	b.Run("parse", func(b *testing.B) {
		var parser TimeParser
		for b.Loop() {
			_, _ = parser.Parse("2026-01-02T03:04:05.678Z")
		}
	})
	b.Run("append", func(b *testing.B) {
		var formatter TimeFormatter
		buf := make([]byte, 0, 64)
		for b.Loop() {
			formatter.Append(buf, 1767323045_678000)
		}
	})
}
