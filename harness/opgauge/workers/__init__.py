"""Running a framework, in a process of its own or in the caller's.

Everything here but `process` also runs in other environments, and needs only NumPy there.
"""
