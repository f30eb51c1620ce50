// The other end of `ccf run --actuator PORT`: one motor on an H-bridge.
//
// Each line holds the inputs in the log's units, in decimal, with spaces between them. If no
// sound line comes for TIMEOUT_MS, the board applies the safe inputs by itself.

#include <math.h>
#include <stdlib.h>

const int INPUTS = 1;
const double SAFE[INPUTS] = {0};
const double FULL_SCALE = 1;           // The input that means full drive.
const unsigned long TIMEOUT_MS = 250;  // Several of the model's steps.
const int PWM_PIN = 9, DIRECTION_PIN = 8;

char line[16 * INPUTS + 2];
unsigned int length = 0;
bool spoilt = false;
unsigned long heard = 0;

// Replace this with your own drive.
void apply(const double inputs[]) {
  double share = fmin(fabs(inputs[0]) / FULL_SCALE, 1);
  digitalWrite(DIRECTION_PIN, inputs[0] < 0 ? LOW : HIGH);
  analogWrite(PWM_PIN, (int)(255 * share + 0.5));
}

bool parse(const char *text, double inputs[]) {
  for (int i = 0; i < INPUTS; i++) {
    char *end;
    inputs[i] = strtod(text, &end);
    if (end == text || !isfinite(inputs[i])) return false;
    text = end;
  }
  return *text == '\0';
}

void setup() {
  pinMode(PWM_PIN, OUTPUT);
  pinMode(DIRECTION_PIN, OUTPUT);
  apply(SAFE);
  Serial.begin(115200);
}

void loop() {
  if (millis() - heard > TIMEOUT_MS) apply(SAFE);
  int c = Serial.read();
  if (c == '\n') {
    double inputs[INPUTS];
    line[length] = '\0';
    if (!spoilt && parse(line, inputs)) {
      apply(inputs);
      heard = millis();
    }
    length = 0;
    spoilt = false;
  } else if (c >= 0 && c != '\r') {
    spoilt |= c == 0 || length == sizeof line - 1;
    if (!spoilt) line[length++] = c;
  }
}
