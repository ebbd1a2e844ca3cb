package diag

import "strings"

// Nearest returns the candidate that is most like name, however far that is, or "" if there is none.
func Nearest(name string, candidates []string) (best string) {
	const longest = 64 // bounds the quadratic comparison
	clip := func(text string) string { return strings.ToLower(text[:min(len(text), longest)]) }
	fewest := longest + 1
	for _, candidate := range candidates {
		slips := editDistance([]rune(clip(name)), []rune(clip(candidate)))
		if strings.Contains(clip(candidate), clip(name)) || strings.Contains(clip(name), clip(candidate)) {
			slips /= 2 // A word more or less, as in user and user_id, is nearer than its letters say.
		}
		if slips < fewest {
			best, fewest = candidate, slips
		}
	}
	return best
}
