#pragma once

long c_spin(long rounds);
long c_heavy(void);
void c_light(void);
void c_call_back(void);
void c_call_back_on_thread(void);
