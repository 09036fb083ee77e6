"""Writing the bundle out as OKF 0.2, as okf.v1 or in the cannbot profile."""
