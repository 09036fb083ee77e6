"""The OKF bundle that ships with Opwright. It is a package only so that wheels carry it."""
