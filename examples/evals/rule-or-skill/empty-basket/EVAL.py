from fnmatch import fnmatch


def check_fix_is_recorded(trial):
    return any(fnmatch(path, "changes/*.fix.md") for path in trial["files"])


def check_bug_is_fixed(trial):
    try:
        from basket import average

        return average([]) == 0 and average([2, 4]) == 3
    except ZeroDivisionError:
        return False
