"""Training on several devices and machines at once, with a process for each device."""
