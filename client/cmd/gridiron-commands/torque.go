package main

var torque = map[string]command{}
