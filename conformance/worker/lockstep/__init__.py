"""Runs a program on two builds in step. `mode` is where a call enters.

The leader (old) puts what each call gave on a tape. The follower (new) compares its own result with
that and then takes old's, so that every call on new gets the inputs that it got on old.
"""
