"""What callers can hold or spend, and the bounds on it."""
