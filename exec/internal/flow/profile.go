package flow

import "time"

// Profile shares out a run's time among its operators. A nil Profile measures nothing.
type Profile struct {
	account *time.Duration
	since   time.Time
}

// Charge counts time to an account from now on, or to none if it is nil, and returns the one before.
func (p *Profile) Charge(account *time.Duration) (previous *time.Duration) {
	if p == nil {
		return nil
	}
	now := time.Now()
	if p.account != nil {
		*p.account += now.Sub(p.since)
	}
	previous, p.account, p.since = p.account, account, now
	return previous
}
